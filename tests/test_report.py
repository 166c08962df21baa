import shutil

import numpy as np
import pytest
from builders import evoked_raw, feature_study, table
from playwright.sync_api import expect, sync_playwright

import unshallow as us

HOSTILE = ["</script><script>window.ran = 1</script>", "=1+1", "<img src=x onerror='window.ran = 1'>", "$\\bad$"]


@pytest.fixture
def open_report():
    """Opens a report in headless Chromium without a network, and fails on any error or request."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])
        page = browser.new_context(offline=True, viewport={"width": 1200, "height": 1100}).new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on(
            "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request.url)
        )

        def opening(output):
            page.goto((output / "report.html").as_uri())
            expect(page.locator("#chosen")).not_to_be_empty(timeout=60_000)
            return page

        yield opening
        browser.close()
    assert not faults


def column(page, name):
    at = page.locator("#channel-table th").all_inner_texts().index(name)
    return page.locator(f"#channel-table td:nth-child({at + 1})").all_inner_texts()


def test_choosing_an_electrode_and_sorting_the_table(open_report, finished):
    output = finished.parent / "results"
    page, channels = open_report(output), table(output, "channels")
    assert "simulated" in page.locator(".notice").first.inner_text()
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")

    for reverse in (False, True):
        page.get_by_role("button", name="z score").click()
        assert (values := list(map(float, column(page, "z score")))) == sorted(values, reverse=reverse)

    page.fill("#filter", "sub-02 E3")
    page.locator("#channel-table tbody tr").first.click()
    expect(page.locator("#chosen")).to_contain_text("sub-02 · E3")
    peaks = page.evaluate("document.getElementById('curves').data.map((trace) => Math.max(...trace.y))")
    np.testing.assert_allclose(peaks, channels.query("participant == 'sub-02' and channel == 'E3'").peak_r, atol=1e-4)

    # A real click on the 3D brain, where the camera projects the leftmost electrode.
    target = channels.loc[channels.x.idxmin()]
    page.locator("#brain").scroll_into_view_if_needed()
    x, y = page.evaluate(
        """(place) => {
            const plot = document.getElementById('brain'), scene = plot._fullLayout.scene._scene;
            const box = plot.getBoundingClientRect();
            const apply = (m, v) => [0, 1, 2, 3].map((i) => v.reduce((sum, value, j) => sum + m[4 * j + i] * value, 0));
            const { model, view, projection } = scene.glplot.cameraParams;
            const p = apply(projection, apply(view, apply(model, [...place.map((v, i) => v * scene.dataScale[i]), 1])));
            return [box.x + box.width * (1 + p[0] / p[3]) / 2, box.y + box.height * (1 - p[1] / p[3]) / 2];
        }""",
        [target.x, target.y, target.z],
    )
    name = f"{target.participant} · {target.channel}"
    assert name not in page.locator("#chosen").inner_text()
    # Plotly looks under the mouse only when it moves, so keep it moving until the scene is ready.
    for attempt in range(120):
        page.mouse.move(x + attempt % 2, y)
        page.wait_for_timeout(250)
        if name in "".join(page.locator("#brain .hovertext").all_text_contents()):
            break
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#chosen")).to_contain_text(name)


def test_every_figure_of_the_paper_is_written(finished):
    for suffix in ("svg", "pdf"):
        numbers = {path.name.split("_")[0] for path in (finished.parent / "results/figures").glob(f"figure*.{suffix}")}
        assert numbers == {
            f"figure{n}" for n in ["1c", "2a", "2b", "3a", "3b", "4a", "4b", "5a", "5b", "6a", "6b", "7", "8"]
        }
    assert "Simulated data" in (finished.parent / "results/figures/figure7_overlap.svg").read_text()


def test_one_participant_no_finding_no_atlas_and_hostile_names(open_report, tmp_path):
    study, story, _ = feature_study(tmp_path, 'electrodes = "places.tsv"')
    study.write_text(study.read_text().replace("{own =", '{"<b>$own$" ='))
    story.loc[len(story) - 1, ["word", "onset", "offset"]] = HOSTILE[0], np.nan, np.nan
    story.to_csv(tmp_path / "story.tsv", sep="\t")
    evoked_raw(story.onset.fillna(0), np.zeros(len(story)), HOSTILE).save(tmp_path / "sub-1_raw.fif", verbose="error")
    (tmp_path / "places.tsv").write_text(
        "name\tx\ty\tz\n" + "".join(f"{name}\t-50\t{9 * n}\t0\n" for n, name in enumerate(HOSTILE))
    )
    page = open_report(output := us.run(study))
    assert sorted(column(page, "channel")) == sorted(HOSTILE)
    for row in page.locator("#channel-table tbody tr").all():
        row.click()
    assert page.evaluate("window.ran") is None
    text = page.locator("main").text_content()
    for expected in (
        "<b>$own$ predicts no channel",
        "There is one participant",
        "No atlas was to be had",
        "Noise ceiling: none",
        HOSTILE[0],
    ):
        assert expected in text
    assert "\t'=1+1\t" in (output / "tables/channels.tsv").read_text()


def test_meg_gets_a_map_for_each_kind_of_sensor(tmp_path):
    study, story, values = feature_study(tmp_path)
    raw = evoked_raw(story.onset, values[:, 0], [f"MEG{n}" for n in range(18)], ["mag", "grad", "grad"] * 6)
    for number, channel in enumerate(raw.info["chs"]):
        channel["loc"][:3] = 0.1 * np.cos(number // 3), 0.1 * np.sin(number // 3), 0.02 * (number // 3)
    raw.apply_function(lambda volts: volts * 1e-7).save(tmp_path / "sub-1_raw.fif", verbose="error")
    output = us.run(study)
    assert table(output, "channels").query("responsive").channel.tolist() == ["MEG0"]
    assert all(f"own, {kind}" in (output / "figures/topography.svg").read_text() for kind in ("mag", "grad"))
