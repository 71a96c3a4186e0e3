"""What a method's `type` can be, and how its classifier is built."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator, clone

from sgr_cli.classifiers import estimators
from sgr_cli.classifiers.coding import (
    CRC,
    SGRC,
    SRC,
    CodingClassifier,
    GroupLassoClassifier,
    PenalizedClassifier,
    RobustSRC,
)
from sgr_cli.classifiers.edited_knn import EditedKNN
from sgr_cli.classifiers.outcomes import Outcomes, Problem
from sgr_cli.classifiers.repaired_classifier import RepairedClassifier
from sgr_cli.classifiers.repaired_sgrc import RepairedSGRC
from sgr_cli.classifiers.softmax import GCE, ForwardCorrection
from sgr_cli.classifiers.svm import SVM
from sgr_cli.classifiers.trial_fitting import fit_and_predict
from sgr_cli.common.errors import InputError, first_line, suggest
from sgr_cli.common.settings import as_list
from sgr_cli.common.user_modules import load
from sgr_cli.detection import memory_needed
from sgr_cli.penalties import PENALTIES, Penalty

_STUDY_WIDE = ("lambda", "loss", "solver")
_OF_ANY_CODE = ("scaling", "intercept")


@dataclass(frozen=True)
class MethodType:
    construct: Callable[..., Any]  # a scikit-learn classifier's class, or a penalty's
    # Takes a classifier, a problem, and all values of the parameter `path_parameter`.
    evaluate: Callable[[Any, Problem, list[Any]], Outcomes] = fit_and_predict
    path_parameter: str | None = None
    shares_levels: bool = False  # it takes all noise levels at once: its main work ignores labels
    inherits: tuple[str, ...] = ()  # which of a study's lambda, loss and solver apply to it
    grid: dict[str, list[Any]] = field(default_factory=dict)  # the default in a study
    optional: tuple[str, ...] = ()  # parameters that a study records only where they are set
    folder: Path = Path()  # where nested estimators' modules are looked for
    nested: dict[str, "MethodType"] = field(default_factory=dict)  # those that are loaded already
    memory: Callable[[int, int, int], float] = lambda n_samples, n_features, n_classes: 0

    @property
    def is_coding(self) -> bool:
        return self.path_parameter == "lambda"

    @property
    def predicts(self) -> bool:
        """False for a detector, which only scores the training labels."""
        return self.is_coding or hasattr(self.construct, "predict")

    def estimate_memory(self, n_samples: int, n_features: int, n_classes: int) -> float:
        """About the most bytes needed, with the copies that whitening and scaling make."""
        return 8 * 6 * n_samples * n_features + self.memory(n_samples, n_features, n_classes)

    def defaults(self) -> dict[str, Any]:
        """The constructor's parameters, but for optional ones and a code's λ, loss and solver."""
        left_out = ("lam", *_STUDY_WIDE, *self.optional) if self.is_coding else self.optional
        return {
            name: each.default
            for name, each in inspect.signature(self.construct).parameters.items()
            if name not in left_out and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }

    def build(self, params: dict[str, Any], seed: int = 0) -> Any:
        """The method for one setting. Whatever in it is random and has no seed gets `seed`."""
        model = self._estimator(params)
        is_detector = not (self.predicts or hasattr(model, "transform"))
        if not (is_detector or estimators.is_classifier(model)):
            raise InputError(f"{type(model).__name__} is not a classifier.")
        unseeded = [
            name
            for name, value in model.get_params().items()
            if name.rpartition("__")[2] in ("random_state", "seed") and value is None
        ]
        return model.set_params(**dict.fromkeys(unseeded, seed))

    def check(self, params: dict[str, Any]) -> None:
        try:
            model = self.build(params)
            inner = [
                each for each in model.get_params().values() if isinstance(each, BaseEstimator)
            ]
            for each in (*inner, model):
                _check_clones(each)
                estimators.check_params(each)
        except (TypeError, ValueError) as error:
            raise InputError(first_line(error)) from error

    def _estimator(self, params: dict[str, Any]) -> Any:
        params = {name: self._built(value) for name, value in params.items()}
        try:
            return self._coding_model(params) if self.is_coding else self._plain_model(params)
        except (TypeError, ValueError) as error:
            raise InputError(first_line(error)) from error

    def _built(self, value: Any) -> Any:
        """The value, with each nested estimator in it built."""
        if _is_nested(value):
            kind = self.nested.get(str(value["type"])) or method_type(value["type"], self.folder)
            return replace(kind, nested=self.nested)._estimator(_without_type(value))
        return [self._built(each) for each in value] if isinstance(value, list) else value

    def _coding_model(self, params: dict[str, Any]) -> CodingClassifier:
        _check_known(params, [*self.defaults(), *self.inherits, *self.grid, *self.optional])
        own = {name: params[name] for name in params if name not in _STUDY_WIDE + _OF_ANY_CODE}
        shared = {"lam" if name == "lambda" else name: params[name] for name in params.keys() - own}
        made = self.construct(**own)
        model = PenalizedClassifier(made) if isinstance(made, Penalty) else made
        return model.set_params(**shared)

    def _plain_model(self, params: dict[str, Any]) -> Any:
        """By scikit-learn's protocol, since a constructor with **kwargs shows no parameters."""
        model = self.construct(**{name: params[name] for name in self.defaults() if name in params})
        try:
            known = model.get_params()
        except AttributeError as error:
            raise InputError(_stores_otherwise(model, error.name)) from error
        _check_known(params, list(known))
        return model.set_params(**params)


def _check_known(params: dict[str, Any], known: list[str]) -> None:
    for name in params:
        if name not in known:
            hint = suggest(name, dict.fromkeys(known)) if known else "It takes none."
            raise InputError(f"unknown parameter {name!r}. {hint}")


def _check_clones(model: Any) -> None:
    try:
        clone(model)
    except RuntimeError as error:
        raise InputError(_stores_otherwise(model, str(error).split()[-1])) from error


def _stores_otherwise(model: Any, name: str | None) -> str:
    return (
        f"{type(model).__name__} does not store its parameter {name} unchanged and under that "
        f"name, as scikit-learn requires. Write self.{name} = {name} in __init__."
    )


def _coding(
    construct: Any,
    uses_labels: bool = False,
    inherits: tuple[str, ...] = _STUDY_WIDE,
    optional: tuple[str, ...] = _OF_ANY_CODE,
    grid: dict[str, list[Any]] | None = None,
) -> MethodType:
    return MethodType(
        construct,
        CodingClassifier.along_grid,
        path_parameter="lambda",
        shares_levels=not uses_labels,
        inherits=inherits,
        grid=grid or {},
        optional=optional,
        memory=lambda n_samples, n_features, _: 8 * 8 * n_samples * min(n_features, n_samples),
    )


METHOD_TYPES = {
    **{name: _coding(penalty, penalty().uses_labels) for name, penalty in PENALTIES.items()},
    "src": _coding(SRC),
    "group_lasso": _coding(GroupLassoClassifier, uses_labels=True),
    "sgrc": _coding(SGRC, optional=("mu2", "l2", *_OF_ANY_CODE)),
    "crc": _coding(CRC),
    "robust_src": _coding(
        RobustSRC, inherits=("solver",), optional=("intercept",), grid={"lambda": [1]}
    ),
    "sgrc_repair": MethodType(RepairedSGRC, memory=memory_needed),
    "repaired": MethodType(
        RepairedClassifier, grid={"estimator": [{"type": "sgrc"}]}, memory=memory_needed
    ),
    "gce": MethodType(GCE, grid={"C": [0.01, 0.1, 1, 10]}),
    "forward": MethodType(ForwardCorrection, grid={"C": [0.01, 0.1, 1, 10]}),
    "edited_knn": MethodType(EditedKNN, grid={"n_neighbors": [1, 3, 5, 9]}),
    "svm": MethodType(
        SVM,
        SVM.along_grid,
        path_parameter="C",
        grid={"C": [0.1, 1, 10, 100]},
        memory=lambda n_samples, n_features, n_classes: 8 * n_samples**2,
    ),
}


def method_type(name: Any, folder: Path = Path()) -> MethodType:
    """A registered type, or a scikit-learn estimator or a penalty by its dotted name."""
    if isinstance(name, str) and name in METHOD_TYPES:
        return replace(METHOD_TYPES[name], folder=folder)
    found = load("type", name, folder, METHOD_TYPES, "sklearn.svm.LinearSVC")
    if inspect.isclass(found) and issubclass(found, Penalty):
        return _coding(found, found.uses_labels)
    if not (inspect.isclass(found) and issubclass(found, BaseEstimator) and hasattr(found, "fit")):
        raise InputError(f"the type {name} is not a scikit-learn estimator class, nor a penalty.")
    return MethodType(found, folder=folder)


def expand_grid(value: Any, study_wide: dict[str, Any], folder: Path = Path()) -> list[Any]:
    """The values that a config gives a parameter, with nested estimators' grids spelled out.

    A nested method gets the study's λ, loss and solver, and its default grid, as it would alone.

    >>> expand_grid({"type": "svm", "C": [1, 10]}, {})
    [{'type': 'svm', 'C': 1}, {'type': 'svm', 'C': 10}]
    """

    def spelled_out(one: Any) -> list[Any]:
        if isinstance(one, list) and nested_types(one):  # such as a pipeline's steps
            return [list(items) for items in product(*map(spelled_out, one))]
        if not _is_nested(one):
            return [one]
        kind = method_type(one["type"], folder)
        params = {key: study_wide[key] for key in kind.inherits} | kind.grid | _without_type(one)
        grids = (expand_grid(each, study_wide, folder) for each in params.values())
        return [
            {"type": one["type"], **dict(zip(params, values, strict=True))}
            for values in product(*grids)
        ]

    return [each for one in as_list(value) for each in spelled_out(one)]


def nested_types(params: Any) -> list[str]:
    """The types of the estimators that are nested in a method's parameters, at any depth."""
    return [str(value) for name, value in _entries(params) if name == "type"]


def uses_study_matrix(params: dict[str, Any]) -> bool:
    return any(
        estimators.is_study_matrix(name, each)
        for name, value in _entries(params)
        for each in as_list(value)
    )


def string_values(value: Any) -> Iterator[str]:
    """The text values in a method's parameters, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from string_values(each)


def _entries(value: Any) -> Iterator[tuple[str, Any]]:
    """The keys and values of all mappings in a value."""
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _entries(each)


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict) and "type" in value


def _without_type(nested: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in nested.items() if name != "type"}
