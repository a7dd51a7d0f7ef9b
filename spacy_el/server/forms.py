"""Reads forms. FastAPI's own reader drops empty fields, and garbles the raw UTF-8 that `curl -d` sends."""

from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

Fields = TypeVar("Fields", bound=BaseModel)

_FORM = "application/x-www-form-urlencoded"


async def read_form(request: Request, model: type[Fields]) -> Fields:
    if not request.headers.get("content-type", _FORM).lower().startswith(_FORM):
        raise HTTPException(415, f"Content-Type: send a form, as {_FORM}.")
    try:
        fields = parse_qsl((await request.body()).decode(), keep_blank_values=True, errors="strict")
        return model.model_validate(dict(fields))
    except UnicodeDecodeError:
        raise HTTPException(422, "body: the form is not in UTF-8.") from None
    except ValidationError as error:
        raise refusal(error) from None


def refusal(error: ValidationError, *field: str) -> RequestValidationError:
    return RequestValidationError(
        [{**fault, "loc": ("body", *field, *fault["loc"])} for fault in error.errors()]
    )


def described_form(model: type[BaseModel]) -> dict[str, Any]:
    """For a route's `openapi_extra`."""
    return {"requestBody": {"required": True, "content": {_FORM: {"schema": model.model_json_schema()}}}}
