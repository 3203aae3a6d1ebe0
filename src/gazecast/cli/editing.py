"""The encoder's options, which the commands that write video share."""

from typing import Annotated

import typer

Codec = Annotated[
    str | None,
    typer.Option("--codec", metavar="NAME", help="x264 or x265. Default: x264, or x265 for more than 8 bits."),
]
Preset = Annotated[str, typer.Option("--preset", metavar="NAME", help="The encoder's preset, such as fast or slow.")]
