"""`unshallow demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option


def demo(out: Annotated[Path, Option(help="A new folder, or an earlier demo's.")] = Path("unshallow-demo")) -> None:
    """Run the whole chain on a small real model and simulated recordings."""
    from unshallow.demo.run import run_demo

    print(f"{run_demo(out)}\nReport: {out / 'report.html'}")
