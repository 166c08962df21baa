"""`python -m benchmarks.report`: how quickly a page of the Podcast set's size opens and answers, in Chromium."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.invented_results import electrodes, facts_of, results_of
from unshallow.report.page import write_report

ROUNDS = 5
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
# From the moment that the button is released to the end of the next frame.
TIMER = f"""addEventListener('pointerup', (event) => {{
    window.answer = {PAINTED}.then(() => performance.now() - event.timeStamp);
}}, true)"""
CLICKS = {
    "Choosing a row": lambda page, turn: page.locator("#table-channels tbody tr").nth(3 + turn).click(),
    "Choosing on the brain": lambda page, turn: page.click("#map", position={"x": 90 + 35 * turn, "y": 170}),
    "Choosing a level": lambda page, turn: page.locator("#levels button").nth(1 + turn).click(),
    "Turning to another view": lambda page, turn: page.locator("#sides button").nth(1 + turn % 3).click(),
    "Sorting": lambda page, turn: page.locator("#table-channels th button").nth(turn).click(),
}


def page_speed():
    """9 people with 141 electrodes each, 5 levels and 128 lags, all simulated."""
    results = results_of(electrodes(9, 141), np.arange(-64, 64) / 32)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        started = time.process_time()
        write_report(Path(folder), facts_of(), results)
        file = Path(folder) / "report.html"
        print(f"Writing took {time.process_time() - started:.1f} s of CPU, for {file.stat().st_size / 1e6:.1f} MB.\n")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_context(offline=True, viewport={"width": 1366, "height": 768}).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")

        def cpu_seconds():
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")

        print("| Work | Elapsed | The page's CPU time |\n| --- | --- | --- |")
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-ready]")
        elapsed = page.evaluate(f"{PAINTED}.then(() => performance.now())") / 1000
        print(f"| Opening | {elapsed:.2f} s | {cpu_seconds():.2f} s |")
        page.evaluate(TIMER)
        for work, click in CLICKS.items():
            timings = []
            for turn in range(ROUNDS):
                before = cpu_seconds()
                click(page, turn)
                timings.append((page.evaluate("window.answer") / 1000, cpu_seconds() - before))
            elapsed, used = map(statistics.median, zip(*timings, strict=True))
            print(f"| {work} | {elapsed:.3f} s | {used:.3f} s |")


if __name__ == "__main__":
    page_speed()
