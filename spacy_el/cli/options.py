"""The options that several commands have."""

import io
import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from spacy_el.errors import UserError
from spacy_el.kb.language_tags import asked_language
from spacy_el.readers.text_files import ENCODING_VARIABLE


def _use_encoding(context: typer.Context, name: str | None) -> str | None:
    if name is not None:
        try:
            io.TextIOWrapper(io.BytesIO(), name)
        except (LookupError, ValueError):
            raise UserError(f"--encoding {name} is no text encoding. Give one such as cp1251.") from None
        os.environ[ENCODING_VARIABLE] = name
        context.call_on_close(lambda: os.environ.pop(ENCODING_VARIABLE, None))
    return name


# A command only declares it: the readers get it from the callback.
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="Of all text files that are read, such as cp1251 or shift_jis.",
        show_default="UTF-8, UTF-16 or Windows-1252, by the content",
        callback=_use_encoding,
    ),
]
Language = Annotated[
    str | None,
    typer.Option(
        "--language",
        metavar="CODE",
        help="Such as de or pt-BR. It chooses the tokenizer, the default weights and a new list's stemmer.",
        show_default="the knowledge base's own",
        callback=asked_language,
    ),
]
Model = Annotated[
    str | None,
    typer.Option("--model", metavar="PIPELINE", help='A folder, a package, "starter" or "multilingual".'),
]
Kb = Annotated[
    Path | None,
    typer.Option("--kb", metavar="DIR", help="A folder from `kb build`, in place of the model's entities."),
]
Columns = Annotated[
    str | None,
    typer.Option(
        "--columns",
        metavar="FIELD=COLUMN,...",
        help="Which columns of a table hold what, by name or number: id=Symbol,name=2,aliases=3:comma.",
    ),
]
Join = Annotated[
    bool | None,
    typer.Option(
        "--join/--no-join",
        help="Join the lists' entries to their articles, where that is sure.",
        show_default="as in the earlier build, or on",
    ),
]
Joins = Annotated[Path | None, typer.Option("--joins", metavar="FILE", help="A corrected copy of joins.csv.")]
IdPrefix = Annotated[
    str | None,
    typer.Option(
        "--id-prefix",
        metavar="TEXT",
        help="Put this before each id of the lists, as in my:, so that none clashes with a title.",
        show_default="as in the earlier build",
    ),
]
OutputFile = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="In place of standard output.")
]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")]
Force = Annotated[
    bool,
    typer.Option("--force", help="Write the result even where it is worse or emptier than what it replaces."),
]
Gpu = Annotated[int, typer.Option("--gpu-id", min=-1, metavar="N", help="The GPU, or -1 for the CPU.")]
Precision = Annotated[
    Literal["float32", "int8"] | None,
    typer.Option("--precision", help="In place of the pipeline's own. int8 is faster on some CPUs."),
]
