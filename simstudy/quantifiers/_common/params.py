"""scikit-learn's parameter protocol. Inheriting it from there would add over a second to every start."""

import inspect
from typing import Any, Self

from simstudy._utils.errors import unknown


def not_fitted(quantifier: object, call: str = "fit_scores(scores, labels) or fit(X, y)") -> Exception:
    from sklearn.exceptions import NotFittedError

    return NotFittedError(f"{quantifier!r} is not fitted. Call {call} first.")


class Params:
    def _check_options(self) -> None:
        """Raise an `InputError` for an option that is not allowed."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        parameters = inspect.signature(cls).parameters.values()
        return {p.name: p.default for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the options by name; if `deep`, also the classifier's, as ``classifier__name``."""
        params = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params"):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change options, also the classifier's as ``classifier__name``, and return the quantifier."""
        own = {key: value for key, value in params.items() if "__" not in key}
        for key in params:
            name, _, _ = key.partition("__")
            if name not in self._defaults():
                raise unknown(f"option of {type(self).__name__}", name, self._defaults())
        type(self)(**(self.get_params(deep=False) | own))  # a refused change leaves this object as it was
        vars(self).update(own)
        for key in params.keys() - own.keys():
            name, _, inner = key.partition("__")
            getattr(self, name).set_params(**{inner: params[key]})
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()

    def __repr__(self) -> str:
        changed = []
        for name, default in self._defaults().items():
            text = repr(getattr(self, name, default))
            if text != repr(default):
                changed.append(f"{name}={text}")
        return f"{type(self).__name__}({', '.join(changed)})"
