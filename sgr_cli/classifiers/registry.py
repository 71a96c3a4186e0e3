"""The types of method that a config can name, and building an estimator from a setting.

A type is a key of `METHOD_TYPES`, or the dotted name of an estimator or a penalty. A parameter's
value may itself be an estimator, written as a mapping with a `type`, such as
`estimator: {type: svm, C: 1}`. Such an estimator is called nested.
"""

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
from sgr_cli.common.user_modules import load_object
from sgr_cli.detection import memory_needed
from sgr_cli.penalties import PENALTIES, Penalty

_STUDY_PARAMS = ("lambda", "loss", "solver")  # a config sets these once for all its methods
_CODING_PARAMS = ("scaling", "intercept")  # every coding classifier has these, whatever its penalty
_FLOAT_BYTES = 8


@dataclass(frozen=True)
class MethodType:
    """How to build, check and evaluate the methods of one type.

    Attributes
    ----------
    construct
        The class of a scikit-learn estimator, or of a penalty.
    evaluate
        Takes an estimator, a problem and the values of `path_parameter`, and returns the outcomes.
    path_parameter
        The parameter, if any, whose whole grid is computed in one call, as in a lasso path.
    shares_levels
        Whether `evaluate` takes all noise levels at once, since its costly part ignores the labels.
    inherits
        Which of the study's lambda, loss and solver apply to the method.
    grid
        The default grid in a study.
    optional
        The parameters that a study records only where its config sets them.
    memory
        Estimates the bytes needed, from the numbers of samples, features and classes.
    folder
        Where the user's modules for nested estimators are looked for.
    nested
        The types of nested estimators that are loaded already. A worker may lack their files.
    """

    construct: Callable[..., Any]
    evaluate: Callable[[Any, Problem, list[Any]], Outcomes] = fit_and_predict
    path_parameter: str | None = None
    shares_levels: bool = False
    inherits: tuple[str, ...] = ()
    grid: dict[str, list[Any]] = field(default_factory=dict)
    optional: tuple[str, ...] = ()
    memory: Callable[[int, int, int], float] = lambda n_samples, n_features, n_classes: 0
    folder: Path = Path()
    nested: dict[str, "MethodType"] = field(default_factory=dict)

    @property
    def is_coding(self) -> bool:
        """Whether the method classifies a sample by its code, as SRC does."""
        return self.path_parameter == "lambda"

    @property
    def predicts(self) -> bool:
        """Whether the method predicts. A detector only scores the training labels."""
        return self.is_coding or hasattr(self.construct, "predict")

    def estimate_memory(self, n_samples: int, n_features: int, n_classes: int) -> float:
        """Estimate the peak bytes, with the six copies of X that whitening and scaling can make."""
        copies = 6 * _FLOAT_BYTES * n_samples * n_features
        return copies + self.memory(n_samples, n_features, n_classes)

    def defaults(self) -> dict[str, Any]:
        """Return the constructor's defaults, without the optional and the study's parameters."""
        left_out = ("lam", *_STUDY_PARAMS, *self.optional) if self.is_coding else self.optional
        return {
            name: param.default
            for name, param in inspect.signature(self.construct).parameters.items()
            if name not in left_out and param.kind not in (param.VAR_POSITIONAL, param.VAR_KEYWORD)
        }

    def build(self, params: dict[str, Any], seed: int = 0) -> Any:
        """Build the estimator for one setting, and give `seed` to each part of it that has none."""
        model = self._build_unseeded(params)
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
        """Raise InputError for a bad setting, as far as that can be known without data."""
        try:
            model = self.build(params)
            nested = [x for x in model.get_params().values() if isinstance(x, BaseEstimator)]
            for estimator in (*nested, model):
                _check_cloneable(estimator)
                estimators.check_params(estimator)
        except (TypeError, ValueError) as error:  # how any estimator refuses a parameter
            raise InputError(first_line(error)) from error

    def _build_unseeded(self, params: dict[str, Any]) -> Any:
        """Build the estimator with those nested in it, and report a bad parameter as InputError."""
        params = {name: self._build_nested(value) for name, value in params.items()}
        try:
            return self._build_coding(params) if self.is_coding else self._build_generic(params)
        except (TypeError, ValueError) as error:
            raise InputError(first_line(error)) from error

    def _build_nested(self, value: Any) -> Any:
        """Return a parameter's value with each nested estimator in it built."""
        if _is_nested(value):
            inner = self.nested.get(str(value["type"])) or method_type(value["type"], self.folder)
            return replace(inner, nested=self.nested)._build_unseeded(_without_type(value))
        return [self._build_nested(item) for item in value] if isinstance(value, list) else value

    def _build_coding(self, params: dict[str, Any]) -> CodingClassifier:
        """Build a coding classifier, or a penalty and a `PenalizedClassifier` around it."""
        _check_known(params, [*self.defaults(), *self.inherits, *self.grid, *self.optional])
        common = {name: params[name] for name in _STUDY_PARAMS + _CODING_PARAMS if name in params}
        model = self.construct(**{name: params[name] for name in params if name not in common})
        if isinstance(model, Penalty):
            model = PenalizedClassifier(model)
        if "lambda" in common:
            common["lam"] = common.pop("lambda")  # its name in Python, where lambda is a keyword
        return model.set_params(**common)

    def _build_generic(self, params: dict[str, Any]) -> Any:
        """Build any estimator. `get_params` lists its parameters, even if it takes **kwargs."""
        model = self.construct(**{name: params[name] for name in self.defaults() if name in params})
        try:
            known = model.get_params()
        except AttributeError as error:
            raise _unstored_parameter_error(model, error.name) from error
        _check_known(params, list(known))
        return model.set_params(**params)


def _check_known(params: dict[str, Any], known: list[str]) -> None:
    """Raise InputError for a parameter that the method does not take."""
    for name in params:
        if name not in known:
            hint = suggest(name, dict.fromkeys(known)) if known else "It takes none."
            raise InputError(f"unknown parameter {name!r}. {hint}")


def _check_cloneable(model: Any) -> None:
    """Raise InputError if the constructor alters a parameter, which breaks `clone`."""
    try:
        clone(model)
    except RuntimeError as error:  # its message ends with the name of the parameter at fault
        raise _unstored_parameter_error(model, str(error).split()[-1]) from error


def _unstored_parameter_error(model: Any, name: str | None) -> InputError:
    return InputError(
        f"{type(model).__name__} does not store its parameter {name} unchanged and under that "
        f"name, as scikit-learn requires. Write self.{name} = {name} in __init__."
    )


def _coding_type(construct: Any, uses_labels: bool = False) -> MethodType:
    """Return the type of a coding classifier or a penalty, whose codes may depend on the labels."""
    return MethodType(
        construct,
        CodingClassifier.along_grid,
        path_parameter="lambda",
        shares_levels=not uses_labels,
        inherits=_STUDY_PARAMS,
        optional=_CODING_PARAMS,
        memory=lambda n, n_features, _: 8 * _FLOAT_BYTES * n * min(n_features, n),
    )


METHOD_TYPES = {
    **{name: _coding_type(penalty, penalty().uses_labels) for name, penalty in PENALTIES.items()},
    "src": _coding_type(SRC),
    "group_lasso": _coding_type(GroupLassoClassifier, uses_labels=True),
    "sgrc": replace(_coding_type(SGRC), optional=("mu2", "l2", *_CODING_PARAMS)),
    "crc": _coding_type(CRC),
    "robust_src": replace(
        _coding_type(RobustSRC), inherits=("solver",), optional=("intercept",), grid={"lambda": [1]}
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
        memory=lambda n_samples, n_features, n_classes: _FLOAT_BYTES * n_samples**2,
    ),
}


def method_type(name: Any, folder: Path = Path()) -> MethodType:
    """Look up a built-in type, or import an estimator or a penalty by its dotted name."""
    if isinstance(name, str) and name in METHOD_TYPES:
        return replace(METHOD_TYPES[name], folder=folder)
    cls = load_object("type", name, folder, METHOD_TYPES, "sklearn.svm.LinearSVC")
    if inspect.isclass(cls) and issubclass(cls, Penalty):
        return _coding_type(cls, cls.uses_labels)
    if not (inspect.isclass(cls) and issubclass(cls, BaseEstimator) and hasattr(cls, "fit")):
        raise InputError(f"the type {name} is not a scikit-learn estimator class, nor a penalty.")
    return MethodType(cls, folder=folder)


def expand_grid(value: Any, study_params: dict[str, Any], folder: Path = Path()) -> list[Any]:
    """List the values that a config gives a parameter, expanding the grids of nested estimators.

    A nested method gets its default grid and the study's λ, loss and solver, as it would alone.

    >>> expand_grid({"type": "svm", "C": [1, 10]}, {})
    [{'type': 'svm', 'C': 1}, {'type': 'svm', 'C': 10}]
    """

    def expand(item: Any) -> list[Any]:
        if isinstance(item, list) and nested_types(item):  # such as a pipeline's steps
            return [list(steps) for steps in product(*map(expand, item))]
        if not _is_nested(item):
            return [item]
        inner = method_type(item["type"], folder)
        inherited = {name: study_params[name] for name in inner.inherits}
        params = inherited | inner.grid | _without_type(item)
        grids = (expand_grid(grid, study_params, folder) for grid in params.values())
        return [
            {"type": item["type"], **dict(zip(params, values, strict=True))}
            for values in product(*grids)
        ]

    return [expanded for item in as_list(value) for expanded in expand(item)]


def nested_types(params: Any) -> list[str]:
    """List the types of the estimators that are nested in a method's parameters, at any depth."""
    return [str(value["type"]) for value in _walk(params) if _is_nested(value)]


def uses_study_matrix(params: dict[str, Any]) -> bool:
    """Return whether a method, or an estimator nested in it, has `matrix: study`."""
    grids = (as_list(value.get("matrix")) for value in _walk(params) if isinstance(value, dict))
    return any(estimators.is_study_matrix(matrix) for grid in grids for matrix in grid)


def string_values(params: Any) -> list[str]:
    """List the strings among a method's parameter values, at any depth."""
    return [value for value in _walk(params) if isinstance(value, str)]


def _walk(value: Any) -> Iterator[Any]:
    """Yield a value, and all values in its mappings and lists."""
    yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _walk(item)


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict) and "type" in value


def _without_type(nested: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in nested.items() if name != "type"}
