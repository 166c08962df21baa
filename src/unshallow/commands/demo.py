"""`unshallow demo`."""

from pathlib import Path


def demo(out: Path = Path("unshallow-demo")) -> None:
    """Run the whole chain on a small real model and simulated recordings."""
    from unshallow.demo.run import run_demo

    print(f"{run_demo(out)}\nReport: {out / 'report.html'}")
