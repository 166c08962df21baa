"""`unshallow run`."""

from typing import Annotated

from typer import Option

from unshallow.commands.arguments import StudyFile


def run(
    study: StudyFile,
    until: Annotated[str, Option(help="probe, disentangle, embed, encode or report.")] = "report",
    scheduler: Annotated[str | None, Option(help="The address of a running Dask scheduler.")] = None,
) -> None:
    """Run what is not yet done of a study."""
    from unshallow.study.run import run

    output = run(study, until=until, scheduler=scheduler)
    print(f"Report: {output / 'report.html'}" if until == "report" else f"Results: {output}")
