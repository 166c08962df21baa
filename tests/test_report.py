"""The page in a real browser, without a network. Every recording here is simulated."""

import io
import re
import shutil
import socket
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from reports import KINDS, LAGS, facts_for, results_for, write_page

import unshallow as us
from benchmarks.invented_results import channels_of, facts_of, results_of
from unshallow.report import explorer

HOSTILE = ["</script><script>window.ran = 1</script>", "=1+1", "<img src=x onerror='window.ran = 1'>", '$\\b"\ta$']
SVG = "{http://www.w3.org/2000/svg}"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def context():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        yield browser.new_context(offline=True, viewport={"width": 1366, "height": 768})
        browser.close()


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    @cache
    def writing(kind):
        return write_page(tmp_path_factory.mktemp(kind), facts_for(kind), results_for(kind), [KINDS[kind]])

    return writing


@pytest.fixture
def open_report(context):
    """Opens a folder's report. Any error, or any request beyond the file, fails the test."""
    faults, page = [], context.new_page()
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request))

    def opening(folder):
        page.goto((folder / "report.html").as_uri())
        page.wait_for_selector("body[data-ready]", timeout=60_000)
        return page

    yield opening
    page.close()
    assert not faults


def saved(page, selector):
    with page.expect_download() as download:
        page.locator(selector).dispatch_event("click")
    return download.value.path().read_bytes()


def marks(page):
    """The map's channels as the saved SVG has them, by "participant · channel"."""
    circles = ElementTree.fromstring(saved(page, "#save-map")).iter(f"{SVG}circle")
    named = {" · ".join(each[0].text.split(" · ")[:2]): each.attrib for each in circles if len(each)}
    return pd.DataFrame.from_dict(named, orient="index").astype(dict.fromkeys(["cx", "cy", "r"], float))


def shown(page):
    """The channel table's page, as text."""
    rows = page.evaluate(
        """() => [...document.querySelectorAll('#table-channels tr:not(.filters)')]
            .map((line) => [...line.cells].filter((cell) => !cell.hidden).map((cell) => cell.textContent))"""
    )
    return pd.DataFrame(rows[1:], columns=rows[0])


def keys(table):
    return table[["participant", "channel", "level"]].to_numpy().tolist()


def names(table):
    return (table.participant + " · " + table.channel).tolist()


def control(page, name):
    return page.locator(f'#table-channels [aria-label="Filter by {name}"]')


def press(page, within, text):
    page.locator(f"{within} button").get_by_text(text, exact=True).click()


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_report_shows_its_results(open_report, folder_of, kind):
    page, tables = open_report(folder_of(kind)), results_for(kind).tables
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True]
    figure = folder_of(kind) / "figures" / f"{KINDS[kind]}.svg"
    assert saved(page, "[data-figure]") == figure.read_bytes()
    if kind == "stopped":
        assert "The run stopped here" in page.inner_text(".notice")
        assert page.locator("#summary, #channels, #people, #paper").count() == 0
        expect(page.locator("#table-saturation tbody tr")).to_have_count(len(tables["saturation"]))
    else:
        channels = tables["channels"]
        assert keys(shown(page)) == keys(channels.nlargest(20, "peak_r"))
        assert page.inner_text("#table-channels .count") == f"Rows 1 to 20 of {len(channels):,}"
        verdicts = page.locator('#summary [data-heading="Verdict"]').all_text_contents()
        assert verdicts[3] == "Predicts, but is not shown to add to the others"
        assert ("not shown to beat a control" in verdicts[1]) == (kind == "controls")

        press(page, "#levels", "syntax")
        drawn, syntax = marks(page), channels.query("level == 'syntax'")
        assert sorted(drawn.index) == sorted(names(syntax))
        assert sorted(drawn.index[drawn.fill == "#0072B2"]) == sorted(names(syntax[syntax["unique"]]))
        assert len(drawn) > 3000 or kind != "large"

        # The strongest channel of the level, under the mouse and then clicked.
        best = syntax.nlargest(1, "peak_r")
        place = drawn.loc[names(best)[0]]
        page.locator("#map").click(position={"x": place.cx, "y": place.cy})
        chosen = " · ".join(page.inner_text("#chosen").split(" · ")[:2])
        assert chosen == place.name
    page.set_viewport_size({"width": 480, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= 480")


def test_the_map_shows_r_at_each_lag_and_lets_the_page_scroll(open_report, folder_of):
    page, results = open_report(folder_of("electrodes")), results_for("electrodes")
    press(page, "#levels", "syntax")
    page.locator("#lag").fill("8")
    assert page.inner_text("#lag-text") == "250 ms"
    found = results.tables["channels"].query("level == 'syntax' and unique")
    r = results.dataset.r.sel(level="syntax", lag=0.25, channel=(found.participant + "/" + found.channel).tolist())
    before = marks(page)
    areas = before.r[names(found)] ** 2
    np.testing.assert_allclose(areas / areas.max(), r / r.max(), atol=0.01)  # whatever the depth

    place = before.loc[areas.idxmax()]
    page.locator("#map").hover(position={"x": place.cx, "y": place.cy})
    assert f"syntax: r = {r.max().item():.3f} at 250 ms\nunique" in page.inner_text("#tooltip")
    top = page.evaluate("scrollY")
    page.mouse.wheel(0, 60)
    page.wait_for_function(f"scrollY > {top}")
    pd.testing.assert_frame_equal(marks(page), before)

    # Seen from the left, the front of the brain is on the left of the picture; and the reverse from the right.
    channels = results.tables["channels"].query("level == 'syntax'")
    for side, sign in (("Left", -1), ("Right", 1)):
        press(page, "#sides", side)
        own, drawn = channels[channels.x * sign > 0], marks(page)
        assert sorted(drawn.index) == sorted(names(own))
        assert np.corrcoef(drawn.cx[names(own)], sign * own.y)[0, 1] > 0.999
        assert np.corrcoef(drawn.cy[names(own)], -own.z)[0, 1] > 0.999
    page.locator("#map").drag_to(page.locator("#map"), target_position={"x": 200, "y": 150})
    assert (marks(page).cx - drawn.cx).abs().max() > 20
    page.click("#reset")
    pd.testing.assert_series_equal(marks(page).cx.sort_index(), before.cx.sort_index())


def test_the_table_filters_sorts_and_pages_and_back_undoes_each(open_report, folder_of):
    page, channels = open_report(folder_of("electrodes")), results_for("electrodes").tables["channels"]
    strongest = channels.sort_values("peak_r", ascending=False)
    press(page, "#table-channels", "participant")  # ties keep the order of the sort before
    press(page, "#table-channels", "Next")
    assert keys(shown(page)) == keys(strongest.sort_values("participant", kind="stable")[20:40])

    control(page, "participant").select_option("sub-02")
    control(page, "unique").select_option("not tested")
    assert keys(shown(page)) == keys(strongest.query("participant == 'sub-02' and level == 'full'"))
    assert set(shown(page)["unique gain"]) == {"not tested"}
    assert {name[:6] for name in marks(page).index} == {"sub-02"}
    control(page, "peak r").press_sequentially(">0.1")
    expected = keys(strongest.query("participant == 'sub-02' and level == 'full' and peak_r > 0.1"))
    assert keys(shown(page)) == expected

    page.click("nav a[href='#methods']")
    page.goto("about:blank")
    page.go_back()
    expect(control(page, "peak r")).to_have_value(">0.1")
    assert keys(shown(page)) == expected
    for _ in range(3):  # the link, the typing, and one filter
        page.go_back()
    expect(control(page, "unique")).to_have_value("")
    assert control(page, "peak r").input_value() == ""
    assert keys(shown(page)) == keys(strongest.query("participant == 'sub-02'")[:20])


def test_the_keyboard_chooses_a_channel_and_keeps_its_place(open_report, folder_of):
    page, results = open_report(folder_of("electrodes")), results_for("electrodes")
    page.locator("#table-channels tbody tr").last.focus()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    wanted = results.tables["channels"].nlargest(22, "peak_r").iloc[-1]
    assert page.inner_text("#chosen").startswith(f"{wanted.participant} · {wanted.channel} ·")
    assert page.evaluate("[document.activeElement.sectionRowIndex, document.activeElement.ariaCurrent]") == [1, "true"]

    r = results.dataset.r.sel(channel=f"{wanted.participant}/{wanted.channel}")
    peaks = page.locator("#chosen-rows td:nth-child(2)").all_text_contents()
    np.testing.assert_allclose(np.array(peaks, float), r.max("lag"), rtol=5e-3)
    lines = [each for each in ElementTree.fromstring(saved(page, "#save-curves")).iter(f"{SVG}path") if len(each)]
    heights = [re.findall(r"[\d.]+", line.get("d"))[1::2] for line in lines]
    assert np.corrcoef(np.array(heights, float).ravel(), -r.values.ravel())[0, 1] > 0.9999
    press(page, "#curve-kinds", "Unique gain")
    assert page.locator("#curves path title").all_text_contents() == ["lexicon", "syntax", "meaning", "reasoning"]


def test_a_finished_study_gives_its_tables_and_methods_from_the_one_file(context, open_report, finished, tmp_path):
    output = finished.parent / "results"
    shutil.copy(output / "report.html", tmp_path)
    page = open_report(tmp_path)
    assert "simulated" in page.inner_text(".notice")
    written = {name for name, table in us.Results.load(output).tables.items() if len(table)}
    assert set(page.evaluate("[...document.querySelectorAll('.table')].map(({ id }) => id.slice(6))")) == written
    for name in ("channels", "latencies", "maps"):
        page.evaluate(f"document.getElementById('table-{name}').open = true")
        assert saved(page, f"#table-{name} .link") == (output / f"tables/{name}.tsv").read_bytes()
    summary = pd.read_csv(io.BytesIO(saved(page, "#save-summary")), sep="\t", index_col=0, keep_default_na=False)
    assert summary.drop(columns="simulated").to_dict() == us.Results.load(output).summary().to_dict()
    assert re.search(r"partial to [^.]*word duration", page.inner_text("#terms"))

    context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#copy-methods")
    expect(page.locator("#copied")).to_have_text("Copied.")
    paragraph, references = page.evaluate("navigator.clipboard.readText()").split("References")
    cited = re.findall(r"([A-Z]\w+)(?: et al\.| & \w+)?, (\d{4})[);]", paragraph)
    assert ("He", "2025") in cited
    assert all(re.search(rf"^{author}, .*\({year}\)", references, re.MULTILINE) for author, year in cited)


def test_names_stay_text(open_report, tmp_path):
    results = results_of(channels_of(1, [*HOSTILE, "plain"], "measure"), LAGS)
    renamed = {"syntax": "<b>$own$"}
    dataset = results.dataset.assign_coords(level=[renamed.get(level, level) for level in results.dataset.level.values])
    tables = {name: table.replace(renamed) for name, table in results.tables.items()}
    tables["new_table"] = pd.DataFrame({HOSTILE[0]: HOSTILE})
    page = open_report(write_page(tmp_path, facts_of(), us.Results(dataset, tables=tables), ["overview"]))
    control(page, "level").select_option("<b>$own$")
    assert sorted(shown(page).channel) == sorted([*HOSTILE, "plain"])
    for row in page.locator("#table-channels tbody tr").all():
        row.dispatch_event("click")
    page.click("#table-new_table summary")
    expect(page.locator("#table-new_table td")).to_have_count(len(HOSTILE))
    assert page.locator("#table-new_table td").all_text_contents() == HOSTILE
    assert sorted(marks(page).index) == sorted(f"sub-01 · {name}" for name in [*HOSTILE, "plain"])
    assert page.evaluate("window.ran") is None
    assert "There is one participant" in page.inner_text(".notice")
    assert b"\t'=1+1\t" in saved(page, "#table-channels .link")


def test_a_page_past_its_limit_keeps_every_finding_and_says_so(open_report, tmp_path, monkeypatch):
    monkeypatch.setattr(explorer, "MOST_ROWS", 5 * 25)
    page = open_report(write_page(tmp_path, facts_of(), results_for("electrodes")))
    assert "leaves out the 35 weakest channels" in page.inner_text("#table-channels")
    found = results_for("electrodes").tables["channels"].query("responsive or unique")
    assert set(names(found)) <= set(marks(page).index)

    # A new run's page, reloaded in the same tab, forgets the choices that were made among other channels.
    control(page, "participant").select_option("sub-03")
    write_page(tmp_path, facts_of(), results_for("per-word"))
    page.reload()
    expect(page.locator("#table-channels .count")).to_have_text("Rows 1 to 20 of 50")


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")  # from the driver
def test_firefox_draws_the_map_and_answers_a_click(folder_of, tmp_path):
    """Through Mozilla's own driver, since Playwright needs a build of its own."""
    if not (firefox := shutil.which("firefox") or shutil.which("firefox-esr")):
        pytest.skip("Firefox is not installed")
    from marionette_driver import Wait
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    offline = {"app_args": ["-offline"], "prefs": {"network.dns.disabled": True}}
    browser = Marionette(
        app="fxdesktop", bin=firefox, port=port, headless=True, gecko_log="-", workspace=str(tmp_path), **offline
    )
    try:
        browser.start_session()
        browser.navigate((folder_of("electrodes") / "report.html").as_uri())
        Wait(browser, 60).until(lambda _: browser.find_elements("css selector", "body[data-ready]"))
        browser.find_element("css selector", '[aria-label="Filter by level"] [value="meaning"]').click()
        browser.find_elements("css selector", "#table-channels tbody td:first-child")[1].click()
        chosen = browser.find_element("id", "chosen").text
        painted = browser.execute_script(
            """const map = document.getElementById('map');
            const { data } = map.getContext('2d').getImageData(0, 0, map.width, map.height);
            return data.filter((value, at) => at % 4 === 3 && value === 255).length / (map.width * map.height);""",
            sandbox=None,
        )
    finally:
        browser.cleanup()
    wanted = results_for("electrodes").tables["channels"].query("level == 'meaning'").nlargest(2, "peak_r")
    assert chosen.startswith(f"{names(wanted)[1]} ·")
    assert painted > 0.2
