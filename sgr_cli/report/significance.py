"""What the paired tests say of one method against its rivals, in words."""

from collections.abc import Sequence

import pandas as pd

from sgr_cli.common.errors import join_words, pluralize
from sgr_cli.report import words
from sgr_cli.report.words import names_in
from sgr_cli.study.results.comparisons import BETTER, NOT_DISTINGUISHABLE, WORSE
from sgr_cli.study.results.reading import Run

_MOST_RUNS_NAMED = 4


class Significance:
    """The tests of the method `subject` in some runs, which go by their `titles`."""

    def __init__(self, runs: Sequence[Run], titles: Sequence[str], subject: str) -> None:
        self.runs, self.titles, self.subject = runs, titles, subject
        self.names = names_in(*runs)
        self.levels = words.levels_of(*runs)
        self.by_level = self._own([run.comparisons for run in runs])
        # The first release wrote no test over all levels.
        self.overall = self._own([r.overall if len(r.overall) else r.comparisons for r in runs])

    @property
    def turns_with_the_noise(self) -> bool:
        """Whether the method is better than some rival at one level, and worse at another."""
        verdicts = self._significant(self.by_level).groupby(["run", "rival"])["verdict"]
        return bool((verdicts.nunique() > 1).any())

    def over_all_levels(self) -> str:
        if self.overall.empty:
            return ""
        if self.overall["p_value"].isna().all():
            why = "one split gives no interval" if self.runs[0].n_splits == 1 else "no test applies"
            return f"No two methods can be told apart, since {why}."
        name, found = self.names[self.subject], self._significant(self.overall)
        opening = "Over all levels, " if any(run.levels[1:] for run in self.runs) else ""
        sentences = []
        if len(found):
            clauses = [
                f"{verdict} than "
                + join_words(self._rival(*pair) for pair in tests.groupby("rival"))
                for verdict, tests in found.groupby("verdict")
            ]
            sentences.append(f"{opening}{name} is significantly {', and '.join(clauses)}.")
            name, opening = "it", ""
        if rivals := [m for m in self.overall["rival"].unique() if m not in set(found["rival"])]:
            where = "in any run" if self.runs[1:] else f"on {self.runs[0].n_splits} splits"
            sentences.append(
                f"{opening}{'the' if opening else 'The'} test does not tell {name} from "
                f"{join_words((self.names[m] for m in rivals), 'or')} {where}, which does not show "
                "them equal."
            )
            sentences += [] if self.runs[1:] else [self._splits_won(rivals)]
        return " ".join(sentences)

    def at_single_levels(self) -> str:
        """The rivals against which some level has a verdict that the test over all levels lacks."""
        sentences, where = [], " in some runs" if self.runs[1:] else ""
        for rival, tests in self._significant(self.by_level).groupby("rival"):
            known = self.overall.loc[self.overall["rival"] == rival, "verdict"]
            if set(tests["verdict"]) - set(known):
                clauses = [
                    f"{verdict} with {join_words(map(words.percent, sorted(set(levels))))}"
                    for verdict, levels in tests.groupby("verdict")["noise"]
                ]
                sentences.append(
                    f"Against {self.names[str(rival)]}, {self.names[self.subject]} is "
                    f"significantly {', and '.join(clauses)} {self.levels.noun}{where}."
                )
        return " ".join(sentences)

    def widest_gaps(self) -> str:
        """The largest significant difference in each direction."""
        sentences = []
        for verdict, tests in self._significant(self.by_level).groupby("verdict"):
            test = tests.loc[tests["mean_difference"].abs().idxmax()]
            scores = self.runs[test["run"]].scores.set_index(["method", "noise"])["mean"]
            own, other = (100 * scores[m, test["noise"]] for m in (self.subject, test["rival"]))
            where = f" ({self.titles[test['run']]})" if self.runs[1:] else ""
            sentences.append(
                f"Its widest {'lead' if verdict == BETTER else 'loss'} is {own:.1f}% against "
                f"{other:.1f}% for {self.names[test['rival']]}, with "
                f"{self.levels.at(test['noise'])}{where}."
            )
        return " ".join(sentences)

    def _own(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """The subject's tests, with the position of their `run`, the `rival`, and its verdict."""
        tests = pd.concat([t.assign(run=n) for n, t in enumerate(tables)], ignore_index=True)
        tests = tests[(tests["method_a"] == self.subject) | (tests["method_b"] == self.subject)]
        is_first = tests["method_a"] == self.subject
        reverse = tests["verdict"].replace({BETTER: WORSE, WORSE: BETTER})
        return tests.assign(
            rival=tests["method_b"].where(is_first, tests["method_a"]),
            verdict=tests["verdict"].where(is_first, reverse),
        )

    @staticmethod
    def _significant(tests: pd.DataFrame) -> pd.DataFrame:
        return tests[tests["verdict"] != NOT_DISTINGUISHABLE]

    def _rival(self, label: object, tests: pd.DataFrame) -> str:
        """Its name, with the count of the runs that gave these tests, and their titles if few."""
        name = self.names[str(label)]
        if not self.runs[1:]:
            return name
        n_runs = self.overall.loc[self.overall["rival"] == label, "run"].nunique()
        text = f"{name} in {tests['run'].nunique()} of {pluralize(n_runs, 'run')}"
        if len(self._significant(self.overall)) > _MOST_RUNS_NAMED or len(tests) == n_runs:
            return text
        return f"{text} ({'; '.join(self.titles[n] for n in tests['run'])})"

    def _splits_won(self, rivals: list[str]) -> str:
        """How often the subject is ahead, which is all that a few splits may be able to show."""
        run = self.runs[0]
        chosen = run.trials.assign(loss=run.metric.sign * run.values(run.metric.name))
        means = (
            chosen[chosen["selected"]].groupby(["split", "method"])["loss"].agg(["mean", "size"])
        )
        losses = means.loc[means["size"] == len(run.levels), "mean"].round(10).unstack()
        losses = losses.reindex(columns=[self.subject, *rivals])
        wins = {self.names[m]: (losses[self.subject] < losses[m]).sum() for m in rivals}
        if set(wins.values()) == {run.n_splits}:
            return f"Still, it is ahead of {'each' if rivals[1:] else 'it'} in every split."
        counts = join_words(f"of {name} in {count}" for name, count in wins.items())
        return f"Of those splits, it is ahead {counts}."
