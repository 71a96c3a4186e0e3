"""What a method's `type` can be, and how its classifier is built."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator, is_classifier

from sgr_cli.classifiers import estimators
from sgr_cli.classifiers.coding import (
    SGRC,
    SRC,
    CodingClassifier,
    GroupLassoClassifier,
    PenalizedClassifier,
)
from sgr_cli.classifiers.outcomes import Outcomes, Problem
from sgr_cli.classifiers.own_modules import import_class
from sgr_cli.classifiers.repair import RepairedSGRC
from sgr_cli.classifiers.robust import RobustSRC
from sgr_cli.classifiers.svm import SVM
from sgr_cli.common.errors import InputError, first_line, suggest
from sgr_cli.detection import memory_needed
from sgr_cli.penalties import PENALTIES, Penalty

_PYTHON_NAMES = {"lambda": "lam", "loss": "loss", "solver": "solver"}


@dataclass(frozen=True)
class MethodType:
    construct: Callable[..., Any]  # a scikit-learn classifier's class, or a penalty's
    # Takes a classifier, a problem, and all values of the parameter `along`.
    evaluate: Callable[[Any, Problem, list[Any]], Outcomes] = estimators.fit_and_predict
    along: str | None = None
    shares_levels: bool = False  # it takes all noise levels at once: its main work ignores labels
    inherits: tuple[str, ...] = ()  # which of a study's lambda, loss and solver apply to it
    grid: dict[str, list[Any]] = field(default_factory=dict)  # the default in a study
    memory: Callable[[int, int, int], float] = lambda n_samples, n_features, n_classes: 0

    @property
    def is_coding(self) -> bool:
        return self.along == "lambda"

    def memory_for(self, n_samples: int, n_features: int, n_classes: int) -> float:
        """About the most bytes needed, with the copies that whitening and scaling make."""
        return 8 * 6 * n_samples * n_features + self.memory(n_samples, n_features, n_classes)

    def defaults(self) -> dict[str, Any]:
        """The constructor's parameters, but for a coding method's λ, loss and solver."""
        shared = _PYTHON_NAMES.values() if self.is_coding else ()
        parameters = inspect.signature(self.construct).parameters
        return {name: each.default for name, each in parameters.items() if name not in shared}

    def build(self, params: dict[str, Any], seed: int = 0) -> Any:
        """The classifier for one setting. If it is random and has no seed, it gets `seed`."""
        known = list(dict.fromkeys([*self.defaults(), *self.inherits, *self.grid]))
        for name in params:
            if name not in known:
                mend = suggest(name, known) if known else "It takes none."
                raise InputError(f"unknown parameter {name!r}. {mend}")
        try:
            model = self._coding_model(params) if self.is_coding else self.construct(**params)
        except (TypeError, ValueError) as error:
            raise InputError(first_line(error)) from error
        if not _classifies(model):
            raise InputError(f"{type(model).__name__} is not a classifier.")
        if getattr(model, "random_state", seed) is None:
            model.set_params(random_state=seed)
        return model

    def check(self, params: dict[str, Any]) -> None:
        try:
            estimators.check_params(self.build(params))
        except (TypeError, ValueError) as error:
            raise InputError(first_line(error)) from error

    def _coding_model(self, params: dict[str, Any]) -> CodingClassifier:
        own = {name: value for name, value in params.items() if name not in _PYTHON_NAMES}
        shared = {_PYTHON_NAMES[name]: params[name] for name in params if name not in own}
        made = self.construct(**own)
        model = PenalizedClassifier(made) if isinstance(made, Penalty) else made
        return model.set_params(**shared)


def _classifies(model: Any) -> bool:
    try:
        return is_classifier(model)
    except (AttributeError, TypeError):  # a meta-estimator that was given no estimator
        return False


def _coding(
    construct: Any,
    uses_labels: bool = False,
    inherits: tuple[str, ...] = tuple(_PYTHON_NAMES),
    grid: dict[str, list[Any]] | None = None,
) -> MethodType:
    return MethodType(
        construct,
        CodingClassifier.along_grid,
        along="lambda",
        shares_levels=not uses_labels,
        inherits=inherits,
        grid=grid or {},
        memory=lambda n_samples, n_features, _: 8 * 8 * n_samples * min(n_features, n_samples),
    )


METHOD_TYPES = {
    **{name: _coding(penalty, penalty().uses_labels) for name, penalty in PENALTIES.items()},
    "src": _coding(SRC),
    "group_lasso": _coding(GroupLassoClassifier, uses_labels=True),
    "sgrc": _coding(SGRC),
    "robust_src": _coding(RobustSRC, inherits=("solver",), grid={"lambda": [1]}),
    "sgrc_repair": MethodType(RepairedSGRC, memory=memory_needed),
    "svm": MethodType(
        SVM,
        SVM.along_grid,
        along="C",
        grid={"C": [0.1, 1, 10, 100]},
        memory=lambda n_samples, n_features, n_classes: 8 * n_samples**2,
    ),
}


def method_type(name: Any, folder: Path = Path()) -> MethodType:
    """A registered type, or a scikit-learn classifier by its dotted name."""
    if isinstance(name, str) and name in METHOD_TYPES:
        return METHOD_TYPES[name]
    parts = str(name).rpartition("/")[2].split(".")
    if len(parts) < 2 or not all(part.isidentifier() and part[:2] != "__" for part in parts):
        raise InputError(
            f"unknown type {name!r}. {suggest(str(name), METHOD_TYPES)} "
            "A scikit-learn classifier goes by its full name, such as sklearn.svm.LinearSVC."
        )
    try:
        found = import_class(name, folder)
    except Exception as error:  # importing runs the module's own code
        raise InputError(f"cannot import the type {name}: {first_line(error)}.") from error
    is_estimator = inspect.isclass(found) and issubclass(found, BaseEstimator)
    if not (is_estimator and hasattr(found, "predict")):
        raise InputError(f"the type {name} is not a scikit-learn estimator class that predicts.")
    return MethodType(found)
