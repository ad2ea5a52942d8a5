"""What the two bases of users' sweeps have in common: options that a subclass hands on as ``**options``."""

import inspect
from typing import Any, ClassVar

from simstudy._utils.errors import InputError
from simstudy.quantifiers._common.rate_based import CountBased


class UsersSweep(CountBased):
    _hook: ClassVar[str]  # the method that a user defines

    def __post_init__(self) -> None:
        super().__post_init__()
        defaults = self._defaults()
        for name, usual in base_of(type(self))._defaults().items():
            in_class = getattr(type(self), name)
            if in_class != usual and in_class != defaults.get(name):  # `__init__` has just replaced it
                raise InputError(
                    f"{name} = {in_class!r} in the body of {type(self).__name__} has no effect. "
                    f"Write super().__init__({name}={in_class!r}, **options) in its __init__."
                )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the options by name, with those inherited through ``**options`` that ``__init__`` does not fix."""
        params = super().get_params(deep)
        for name in self._fixed_options({name: params[name] for name in self._defaults()}):
            del params[name]
        return params

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        """Follow ``**options`` from each ``__init__`` to the next."""
        defaults: dict[str, Any] = {}
        for kind in (kind for kind in cls.__mro__ if "__init__" in vars(kind)):
            _, *parameters = inspect.signature(vars(kind)["__init__"]).parameters.values()
            for parameter in parameters:
                if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                    defaults.setdefault(parameter.name, parameter.default)
            if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
                break
        return defaults

    def _fixed_options(self, params: dict[str, Any]) -> list[str]:
        """Name what a subclass sets itself, as in ``super().__init__(rates="kernel", **options)``."""

        def is_refused(given: dict[str, Any]) -> bool:
            try:
                type(self)(**given)
            except (TypeError, InputError) as error:
                return isinstance(error, TypeError)
            return False

        if not is_refused(params):
            return []
        named = {name: params[name] for name in inspect.signature(type(self)).parameters if name in params}
        return [name for name in params if name not in named and is_refused(named | {name: params[name]})]


def base_of(kind: type[UsersSweep]) -> Any:
    """Return `Sweep` or `WeightedSweep`."""
    return next(base for base in reversed(kind.__mro__) if "_hook" in vars(base))


def missing_hook(kind: type[UsersSweep]) -> str | None:
    """Name the method that a subclass has yet to define."""
    return kind._hook if getattr(kind, kind._hook) is getattr(base_of(kind), kind._hook) else None
