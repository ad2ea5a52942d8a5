"""The base of every schema, and the types that schemas share. Pydantic checks the values, and the messages are ours."""

import contextlib
import re
from os import PathLike
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    WrapValidator,
)
from pydantic.fields import FieldInfo

from simstudy._utils.errors import InputError, finite_number, is_number, unknown

MAX_SAMPLE = 10_000_000
# What to ask for, by the first word of pydantic's type of error.
_WANTED = {"bool": "true or false", "string": "text", "dict": "keys with their values", "list": "a list"}


class Keys(BaseModel):
    """One block of a config. Building it raises an `InputError` that names the first key that is wrong."""

    model_config = ConfigDict(extra="forbid", validate_default=True, defer_build=True, arbitrary_types_allowed=True)

    block: ClassVar[str] = ""  # the key that holds these, unless they are at the top level
    misplaced: ClassVar[dict[str, str]] = {}  # advice on unknown keys that users often expect here

    def __init__(self, /, **given: Any) -> None:
        prefix = f"{self.block}." if self.block else ""
        fields = self.declared()
        for name in given if self.model_config["extra"] == "forbid" else ():
            if name in self.misplaced:
                raise InputError(self.misplaced[name])
            if name not in fields:
                raise unknown("key", prefix + name, [prefix + known for known in fields])
        for name, field in fields.items():
            value, blanks = given.get(name), (None, "", "???") if field.is_required() else ("???",)
            if isinstance(value, str | None) and value in blanks:
                example = field.examples[0] if field.examples else "..."
                raise InputError(f"{prefix}{name} is missing. Add {prefix}{name}={example} to the command.")
        try:
            self.__pydantic_validator__.validate_python(given, self_instance=self, context=prefix)
        except ValidationError as error:
            raise _worded(error, prefix) from None

    @classmethod
    def declared(cls) -> dict[str, FieldInfo]:
        """Return the keys as a user writes them."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}


def described(default: Any, description: str, example: str = "", alias: str | None = None) -> Any:
    """Declare a key, with the words that ``--help`` and the manual give it. The default ``...`` makes it required."""
    return Field(default, description=description, examples=[example] if example else None, alias=alias)


def checked(key: str, value: Any, kind: Any) -> Any:
    """Validate a value that is no field of a schema, such as one level of a factor."""
    return checked_all(key, [value], kind)[0]


def checked_all(key: str, values: list[Any], kind: Any) -> list[Any]:
    adapter = TypeAdapter(kind)
    try:
        return [adapter.validate_python(value, context=key) for value in values]
    except ValidationError as error:
        raise _worded(error, key) from None


def _worded(errors: ValidationError, prefix: str) -> InputError:
    error = errors.errors()[0]
    context, key = error.get("ctx", {}), prefix + "".join(map(str, error["loc"][:1]))
    if isinstance(context.get("error"), InputError):
        return context["error"]
    if error["type"] == "literal_error":
        return unknown(key, error["input"], re.findall("'(.*?)'", context["expected"]))
    return refusal(key, error["input"], _WANTED.get(error["type"].partition("_")[0], "another value"))


def refusal(key: str, value: Any, wanted: str) -> InputError:
    return InputError(f"{key}={value!r:.80} is not allowed. Give {wanted}.")


def validated_key(info: ValidationInfo) -> str:
    """Name the key that a validator is at, as a user writes it."""
    return f"{info.context}{info.field_name or ''}"


def asking_for(wanted: str) -> WrapValidator:
    """Annotate a type with what to ask for when a value does not fit it."""

    def validate(value: Any, handler: Any, info: ValidationInfo) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise refusal(validated_key(info), value, wanted) from None

    return WrapValidator(validate)


def number(wanted: str, limit: int | None = None, **bounds: Any) -> GetPydanticSchema:
    """Annotate `int` or `float` with pydantic's `bounds`, and perhaps with a `limit` that this program sets."""

    def validate(given: Any, handler: Any, info: ValidationInfo) -> Any:
        key, value = validated_key(info), decoded(given)
        if is_number(value):  # pydantic would take true for 1
            if limit is not None and value > limit:
                raise InputError(f"{key}={value!r} is past the limit. Give at most {limit:,}.")
            with contextlib.suppress(ValidationError):
                return handler(value)
        raise refusal(key, value, wanted)

    annotations = Field(**bounds), WrapValidator(validate)
    return GetPydanticSchema(lambda kind, handler: handler.generate_schema(Annotated[kind, *annotations]))


def whole(least: int, limit: int | None = None) -> GetPydanticSchema:
    return number(f"a whole number of at least {least}", limit, ge=least)


def decoded(value: Any) -> Any:
    """Read a number that came as text, as all do that come from ``${oc.env:NAME}``."""
    if isinstance(value, str):
        for kind in (int, float):
            with contextlib.suppress(ValueError):
                return kind(value)
    return value


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


AnyNumber = Annotated[float, BeforeValidator(lambda own, info: finite_number(validated_key(info), decoded(own)))]
Share = Annotated[float, number("a number in (0, 1)", gt=0, lt=1)]
SampleSize = Annotated[int, whole(1, MAX_SAMPLE)]
Sampling = Literal["fixed", "binomial"]
# A name or a path. YAML makes a number of one such as 2024.
Text = Annotated[str, BeforeValidator(lambda own: str(own) if is_number(own) or isinstance(own, PathLike) else own)]
# The command line hands over the names of columns as text, and so also the word false.
ColumnOrFalse = Annotated[
    Literal[False] | Text | None,
    BeforeValidator(lambda own: False if str(own).lower() == "false" else str(own) if is_number(own) else own),
    asking_for("the name of a column, or false"),
]
NoWeights = Annotated[
    Literal[False] | None,
    BeforeValidator(lambda own: False if str(own).lower() == "false" else own),
    asking_for("false to ignore the column. Only quantify can use weights"),
    Field(description="`false` ignores a column with a name such as weight or count, which is otherwise refused."),
]

# The keys that say how to read a table.
LabelColumn = Annotated[Text, Field(description="The column with the true classes.")]
PosLabel = Annotated[
    Any,
    Field(
        description="The positive class. Not needed for 0/1, -1/1, true/false, yes/no, positive/negative, pos/neg "
        "and pass/fail."
    ),
]
Encoding = Annotated[Text, Field(description="For text that is not UTF-8, such as `cp1252` or `utf-16`.")]
CountColumn = Annotated[
    ColumnOrFalse, Field(description="A column that says how many items a row stands for.", examples=["NAME"])
]
