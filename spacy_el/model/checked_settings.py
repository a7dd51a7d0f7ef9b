"""What all blocks of settings share: they come from plain values, and refuse wrong ones by name."""

import json
from dataclasses import asdict, dataclass, fields
from functools import cache
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, TypeAdapter, ValidationError

from spacy_el.errors import UserError

_adapter = cache(TypeAdapter)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A field's annotation holds its type and range. `_require` is for rules that span fields."""

    __pydantic_config__ = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)
    # What error messages call these settings.
    subject: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        try:
            # In JSON a list may stand for a tuple and 1 for 1.0, as in a config, but "1" for no number.
            return _adapter(cls).validate_json(json.dumps(values, default=str))  # type: ignore[arg-type]
        except ValidationError as errors:
            error = errors.errors()[0]
        if not error["loc"]:
            raise UserError(str(error.get("ctx", {}).get("error", error["msg"])))
        name, known = str(error["loc"][0]), [field.name for field in fields(cls)]
        if name not in known:
            raise UserError(
                f'The {cls.subject} has no setting "{name}". Its settings are: {", ".join(known)}.'
            )
        raise cls._wrong(name, values[name], error["msg"].removeprefix("Input should be "))

    def _require(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise self._wrong(name, getattr(self, name), expected)

    @classmethod
    def _wrong(cls, name: str, value: object, expected: str) -> UserError:
        return UserError(f"The {cls.subject} setting {name} is {value!r}, but must be {expected}.")
