"""`python examples/pictures.py unshallow-demo`: take the README's and the tutorial's pictures from the demo."""

import re
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).parents[1] / "docs"
IMAGES = DOCS / "images"


def screenshots(demo: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_context(offline=True, viewport={"width": 1240, "height": 900}).new_page()
        page.goto((demo / "report.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        figure = page.locator("#figure-overview img").bounding_box()
        top = {"x": 0, "y": 0, "width": 1240, "height": figure["y"] + figure["height"]}
        page.screenshot(path=IMAGES / "report.png", clip=top, full_page=True)
        start, stop = (page.locator(name).bounding_box()["y"] for name in ("#channels", "#table-channels tbody"))
        channels = {"x": 0, "y": start, "width": 1240, "height": stop - start + 132}
        page.screenshot(path=IMAGES / "channels.png", clip=channels, full_page=True)


def tutorial_plots(demo: Path) -> None:
    """Runs the tutorial's own code."""
    code = "\n".join(re.findall(r"```python\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.DOTALL))
    names: dict = {}
    exec(code.replace('"unshallow-demo"', repr(str(demo))), names)
    names["figure"].savefig(IMAGES / "plots.png", dpi=110)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    screenshots(folder)
    tutorial_plots(folder)
