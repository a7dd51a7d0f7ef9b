"""The options of the commands that load a pipeline to link with."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Precision(StrEnum):
    FLOAT32 = "float32"
    INT8 = "int8"


ModelOption = Annotated[
    str | None,
    typer.Option("--model", metavar="PIPELINE", help="A folder or a package, in place of the starter model."),
]
KbOption = Annotated[
    Path | None,
    typer.Option("--kb", metavar="DIR", help="A folder from `kb build`, in place of the model's entities."),
]
ColumnsOption = Annotated[
    str | None,
    typer.Option(
        "--columns",
        metavar="FIELD=COLUMN,...",
        help="Which columns of a table hold what, by name or number: id=Symbol,name=2,aliases=3:comma.",
    ),
]
GpuOption = Annotated[int, typer.Option("--gpu-id", min=-1, metavar="N", help="The GPU, or -1 for the CPU.")]
PrecisionOption = Annotated[
    Precision | None,
    typer.Option("--precision", help="In place of the pipeline's own. int8 is faster on some CPUs."),
]
