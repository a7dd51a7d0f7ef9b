"""`spacy-el serve`."""

import os
from importlib.util import find_spec
from typing import Annotated

import typer

from spacy_el.cli import options
from spacy_el.errors import UserError


def serve(
    model: options.Model = None,
    kb: options.Kb = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets in other machines, with no password.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="URL", help="Answer this site's pages too, besides those on loopback. Repeatable."
        ),
    ] = None,
    gpu_id: options.Gpu = -1,
    precision: options.Precision = None,
    language: options.Language = None,
) -> None:
    """Link over HTTP: a page, JSON, NIF, and the APIs of DBpedia Spotlight and OpenRefine."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise UserError(
            'The server needs the extra "serve". Run: pip install "spacy-el[serve]", '
            'or in a checkout: pip install ".[serve]"'
        )
    # oneDNN would keep a kernel for each length of text, and is no faster for it.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "0")
    from spacy_el.commands.loading import load_pipeline, warn_if_nothing_is_detected
    from spacy_el.server.application import create_app
    from spacy_el.server.origins import Audience
    from spacy_el.server.running import run
    from spacy_el.server.training_command import Served

    audience = Audience(host, allow_origin or ())
    nlp, linker = load_pipeline(model, kb, gpu_id, precision, language)
    warn_if_nothing_is_detected(nlp, linker)
    # Weights load at their first use: any fault in them must show before the port opens.
    nlp("Oslo is in Norway.")
    run(create_app(nlp, linker, audience, Served(model, kb, language, gpu_id)), host, port)
