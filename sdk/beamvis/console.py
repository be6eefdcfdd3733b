"""What the three commands share: they end in the next step, or in a short message and no traceback."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from beamvis.errors import BeamvisError
from beamvis.memory import describe_memory

PATH = click.Path(path_type=Path)
NO_MEMORY = re.compile(
    "insufficient memory|cannot allocate memory|failed to map segment|bad_alloc|OOM when allocating",
    re.IGNORECASE,
)
"""How OpenCV, the C library, the dynamic loader, C++ and TensorFlow say it, each in an error of its own."""


def suggest(*words: object) -> None:
    click.echo(f"\nNext: {shlex.join(map(str, words))}")


class Commands(click.Group):
    """A group of commands. `extra` names the optional install that brings what they import."""

    def __init__(self, *args: Any, extra: str | None = None, **kwargs: Any) -> None:
        settings = {"help_option_names": ["-h", "--help"], "show_default": True}
        super().__init__(*args, **{**kwargs, "context_settings": settings})
        self._extra = extra

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _explaining_lack_of_memory():
                return super().invoke(ctx)
        except BeamvisError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except OSError as error:
            place = error.filename2 or error.filename
            raise click.ClickException(f"{place}: {error.strerror}" if place else str(error)) from None
        except ModuleNotFoundError as error:
            target = f".[{self._extra}]" if self._extra else "."
            raise click.ClickException(
                f'{error.name} is not installed. In a checkout of beamvis, run: pip install "{target}"'
            ) from None


@contextmanager
def _explaining_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError) or NO_MEMORY.search(str(error)):
            raise BeamvisError(f"out of memory: {describe_memory()}. Raise that limit") from None
        raise
