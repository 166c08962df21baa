"""The `unshallow` command."""

import sys
from typing import Annotated

import typer
from typer import Option

from unshallow.commands import cache, check, compare, demo, embed, fetch, init, probe, run, simulate
from unshallow.errors import UnshallowError
from unshallow.version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def about(version: Annotated[bool, Option("--version", help="Show the version.")] = False) -> None:
    """Separate a language model's lexicon, syntax, meaning and reasoning, and map each onto brain recordings."""
    if version:
        print(__version__)


for command in (
    demo.demo,
    init.init,
    check.check,
    run.run,
    probe.probe,
    fetch.fetch,
    simulate.simulate,
    embed.embed,
    compare.compare,
    cache.cache,
):
    app.command()(command)


def main() -> None:
    try:
        app()
    except (UnshallowError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Lower memory_gb in the study file. Finished tasks are kept.")
