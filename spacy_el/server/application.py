"""Puts the routes, the page and the limits together."""

import json

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from spacy.language import Language

from spacy_el import __version__
from spacy_el.entities.completion import Completer
from spacy_el.pipeline.component import EntityLinkerPT
from spacy_el.pipeline.thinc_model import shim_of
from spacy_el.server import api, gerbil, reconcile, review, spotlight, suggest
from spacy_el.server.model_queue import ModelQueue
from spacy_el.server.origins import Audience, AudienceOnly
from spacy_el.server.training_command import Served
from spacy_el.server.uploads import Uploads, WholeBodies


class Refusal(BaseModel):
    """`detail` starts with the name of the field at fault."""

    detail: str


def create_app(
    nlp: Language, linker: EntityLinkerPT, audience: Audience | None = None, served: Served | None = None
) -> FastAPI:
    app = FastAPI(
        title="spacy-el",
        version=__version__,
        # These two pages would load their scripts from other sites.
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"model": Refusal}, 503: {"model": Refusal}},
        exception_handlers={RequestValidationError: _refuse},
    )
    app.state.queue, app.state.uploads = ModelQueue(nlp, linker), Uploads()
    app.state.completer = Completer(shim_of(linker.model).settled().catalog)
    app.state.served = served or Served()
    for protocol in (api, gerbil, spotlight, reconcile, suggest, review):
        app.include_router(protocol.router)
    app.add_middleware(WholeBodies, uploads=app.state.uploads)
    app.add_middleware(AudienceOnly, audience=audience or Audience())
    app.mount("/static", review.PageFiles(directory=review.PAGE))
    return app


async def _refuse(request: Request, error: RequestValidationError) -> Response:
    """One sentence, where FastAPI would send all the input back."""
    fault = error.errors()[0]
    field = ".".join(map(str, fault["loc"][1:])) or "body"
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "json_invalid" and field.isdigit():
        field, message = "body", f"not valid JSON at character {field}"
    elif isinstance(fault.get("input"), bytes):
        message = 'send JSON, with the header "Content-Type: application/json"'
    # Escaped to ASCII, since the name of an unknown field may not be Unicode.
    return Response(json.dumps({"detail": f"{field}: {message}."}), 422, media_type="application/json")
