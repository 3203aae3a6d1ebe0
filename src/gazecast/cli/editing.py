"""What the commands that put maps to work share: the encoder's options, and saying what was written."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

Codec = Annotated[
    str | None,
    typer.Option("--codec", metavar="NAME", help="x264 or x265. Default: x264, or x265 for more than 8 bits."),
]
Preset = Annotated[str, typer.Option("--preset", metavar="NAME", help="The encoder's preset, such as fast or slow.")]


def tell(notices: Iterable[str], outputs: Iterable[Path]) -> None:
    for notice in notices:
        typer.echo(f"gazecast: {notice}", err=True)
    for path in outputs:
        typer.echo(f"Wrote {typer.format_filename(path)}")
