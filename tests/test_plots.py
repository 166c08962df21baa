"""The figures, their captions and the summary, on simulated results."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from reports import FORMAT1, LAGS, results_for, sensors

import unshallow as us
from benchmarks.invented_results import channels_of, electrodes, facts_of, results_of
from unshallow.analysis.verdicts import verdict_of
from unshallow.plotting.catalogue import PLOTS, draw_plot, house_style
from unshallow.plotting.style import palette
from unshallow.report import opening
from unshallow.report.sentences import methods_paragraph


def drawn(results, name):
    with house_style():
        return draw_plot(next(plot for plot in PLOTS if plot.name == name), results.tables, results.simulated)


def new_axes():
    return Figure().add_subplot()


def test_every_figure_of_the_paper_is_written_with_a_title(finished):
    folder = finished.parent / "results/figures"
    for suffix in ("svg", "pdf"):
        numbers = {path.name.split("_")[0].removeprefix("figure") for path in folder.glob(f"figure*.{suffix}")}
        assert numbers == {"1c", "2a", "2b", "3a", "3b", "4a", "4b", "5a", "5b", "6a", "6b", "7", "8"}
    assert "Overlap of the levels (simulated data)" in (folder / "figure7_overlap.svg").read_text()
    assert "simulated" not in (folder / "figure2a_cosines.svg").read_text()


def test_plots_draw_the_results_own_numbers_into_the_given_axes():
    results, ax = results_for("sweep"), new_axes()
    assert results.plot_curves(ax=ax, participant="sub-02", channel="E3") is ax
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines[:5]], results.dataset.r.sel(channel="sub-02/E3"))
    assert ax.get_title("right") == "Simulated data"

    means = results.tables["held_out_curves"].query("level == 'lexicon'")
    np.testing.assert_allclose(results.plot_curves(ax=new_axes()).lines[0].get_ydata(), means.estimate)
    widths = [bar.get_width() for bar in results.plot_counts(ax=new_axes()).patches]
    assert widths == [*results.tables["levels"].responsive, *results.tables["levels"]["unique"]]
    scores = results.tables["layer_scores"].query("model == 'large'")
    np.testing.assert_allclose(results.plot_layers(ax=new_axes()).lines[1].get_xydata(), scores[["depth", "score"]])

    markers = results.plot_brain(ax=new_axes(), level="syntax", lag=0.26).collections[0]
    areas = markers.get_sizes()[~np.ma.getmaskarray(markers.get_offsets()).any(1)]
    syntax = results.dataset.sel(level="syntax", lag=0.25)
    r = np.sort(syntax.r.values[syntax["unique"].values])
    np.testing.assert_allclose(np.sort(areas) / areas.max(), r / r.max())


def test_latencies_are_drawn_with_their_intervals_for_the_levels_that_were_found():
    results = results_for("electrodes")
    ax = results.plot_latencies(ax=new_axes())
    levels = [label.get_text() for label in ax.get_yticklabels()]
    assert levels == ["lexicon", "syntax", "meaning", "full"]
    peaks = results.tables["latencies"].query("measure == 'peak' and minus == ''").set_index("level").loc[levels]
    np.testing.assert_allclose([line.get_xdata() for line in ax.lines[::2]], peaks[["low", "high"]])
    np.testing.assert_allclose([line.get_xdata()[0] for line in ax.lines[1::2]], peaks.estimate)
    with pytest.raises(us.UnshallowError, match="three lags or more"):
        results_for("voxels").plot_latencies()


def test_gains_are_drawn_for_each_tested_level_and_coloured_where_unique():
    results = results_for("electrodes")
    ax = results.plot_gains(ax=new_axes())
    levels = [label.get_text() for label in ax.get_yticklabels()]
    assert levels == ["lexicon", "syntax", "meaning", "reasoning"]
    syntax = results.tables["channels"].query("level == 'syntax'")
    grey, coloured = (line for line in ax.lines if (np.round(line.get_ydata()) == 1).all())
    np.testing.assert_allclose(grey.get_xdata(), syntax.unique_gain[~syntax["unique"]])
    np.testing.assert_allclose(coloured.get_xdata(), syntax.unique_gain[syntax["unique"]])
    assert coloured.get_color() == palette(results.tables)["syntax"]
    untested = results.tables | {"levels": results.tables["levels"].assign(unique_tested=False)}
    with pytest.raises(us.UnshallowError, match="no unique gains"):
        us.Results(results.dataset, tables=untested).plot_gains()


def test_captions_say_what_the_intervals_rest_on():
    assert "over participants" in drawn(results_for("electrodes"), "held_out_curves").caption
    one_person = results_of(electrodes(1, 20), LAGS).dataset.drop_vars("unique_fold_curve")
    assert "over the story's folds" in drawn(us.Results(one_person), "held_out_curves").caption
    assert "intervals" not in drawn(us.Results(one_person), "unique_gain").caption


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda results: results.plot_curves(channel="E3"), "sub-01, sub-02, sub-03 each have a channel 'E3'"),
        (lambda results: results.plot_curves(channel="E99", participant="sub-01"), "no channel 'E99'"),
        (lambda results: results.plot_brain(level="sintax"), "Did you mean 'syntax'"),
        (lambda results: results.plot_brain(lag=250), "outside the window, -0.25 to 0.6875 s"),
        (lambda results: results.plot_layers(), r"needs a \[sweep\]"),
        (lambda results: results.figure("topography"), "nothing for the figure"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(call, message):
    with pytest.raises(us.UnshallowError, match=message):
        call(results_for("electrodes"))


def test_a_folder_of_format_1_and_a_result_of_encode_plot():
    generator = np.random.default_rng(0)
    features = {name: generator.normal(size=(300, 2)) for name in ("<a>", "b")}
    responses = generator.normal(size=(300, 3, 4))
    responses[:, 0, 2] += features["<a>"][:, 0]
    responses[:, 1] = 0  # flat, so it is left out
    encoded, stored = us.Results(us.encode(features, responses, surrogates=99)), us.Results.load(FORMAT1)
    for results in (encoded, stored):
        for name in ("counts", "curves", "brain", "latencies", "gains"):
            assert getattr(results, f"plot_{name}")(ax=new_axes()).has_data()
    assert stored.plot_layers(ax=new_axes()).get_ylabel() == "Probe accuracy"
    assert encoded.plot_brain(ax=new_axes(), lag=2).collections[0].get_offsets().tolist() == [[0, 0]]
    assert encoded.summary().Verdict.str.startswith("Adds").to_dict() == {"<a>": True, "b": False}
    assert "&lt;a&gt;" in encoded._repr_html_()
    assert all(drawn(stored, name) for name in ("overview", "figure3a_peak_by_level", "controls"))


def test_captions_speak_only_of_what_is_drawn():
    results = results_for("electrodes")
    channels = results.tables["channels"].copy()
    channels.loc[channels.group == "STG", "z_score"] = -5.0  # worse than chance
    tests = results.tables["visual_cortex"].assign(p=np.nan)
    changed = us.Results(results.dataset, tables=results.tables | {"channels": channels, "visual_cortex": tests})

    regions = drawn(changed, "figure6a_regions")
    assert [label.get_text().split()[0] for label in regions.figure.axes[0].get_xticklabels()] == ["IFG", "visual"]
    assert "no such channel in STG" in regions.caption
    assert "Nothing was recorded in HG, SFG" in regions.caption
    assert "Brackets" not in drawn(changed, "figure6b_visual_cortex").caption
    peaks = drawn(results, "figure3a_peak_by_level")
    assert all(f"{text.get_text()} p" in peaks.caption for text in peaks.figure.axes[0].texts)
    assert len(peaks.figure.axes[0].texts) == 4

    low, high = drawn(results, "figure5a_responsive_channels").figure.axes[-1].get_xlim()
    assert results.tables["channels"].query("responsive").z_score.between(low, high).all()


def test_without_a_finding_the_empty_figures_are_left_out():
    results = results_of(electrodes(2, 6), LAGS, strength=0)
    assert set(results.summary().Verdict) == {"Not found"}
    assert list(results.summary()) == ["Verdict", "Channels"]
    empty = [plot.name for plot in PLOTS if plot.name.startswith(("figure3", "figure4", "figure5", "figure7"))]
    assert not any(drawn(results, name) for name in empty)
    assert "Where" not in [axes.get_title("left")[4:] for axes in drawn(results, "overview").figure.axes]


def test_meg_gets_a_map_for_each_kind_of_sensor():
    places = sensors(1, 6)[["x", "y", "z"]].to_numpy().repeat(3, axis=0)
    channels = channels_of(1, [f"MEG{n}" for n in range(18)], ["mag", "grad", "grad"] * 6, places, "head")
    titles = {axes.get_title() for axes in results_of(channels, [0]).figure("topography").axes}
    assert {"syntax, mag", "syntax, grad"} <= titles


def test_a_verdict_answers_to_the_controls_and_to_tests_across_people():
    tables = results_for("controls").tables

    def verdict(level, **changed):
        return verdict_of(level, tables | changed).text

    for p, doubted in ((0.01, False), (0.2, True), (np.nan, False)):
        assert ("not shown to beat" in verdict("syntax", controls=tables["controls"].assign(real_lead_p=p))) == doubted
    shared = pd.DataFrame({"level": ["reasoning"], "test": "unique", "p_fwer": 0.01})
    beaten = tables["controls"].assign(real_lead_p=0.01)
    assert verdict("reasoning", across_people=shared, controls=beaten) == "Adds to the other levels across people"


def test_the_methods_credit_an_atlas_only_if_it_gave_regions():
    facts = facts_of()
    facts = replace(facts, encoding=replace(facts.encoding, anatomy="A sentence that names the Destrieux atlas."))
    for kind, credited in (("electrodes", True), ("voxels", False)):
        results = results_for(kind)
        assert ("Destrieux et al." in methods_paragraph(facts, results)) == credited


def test_the_opening_names_few_channels_and_reconciles_a_mean_with_single_channels():
    tables = results_for("per-word").tables
    assert "5 measures (N400, P600" in opening.subtitle(facts_of(), tables)
    assert any(
        text.startswith("For gaze, lexicon adds to the other levels in 1 of 2")
        for text in opening.further_findings(tables)
    )
    tables = results_for("electrodes").tables
    levels = tables["levels"].assign(gain_low=[0.01, -0.01, 0.01, -0.01, np.nan])
    (sentence,) = opening.further_findings(tables | {"levels": levels})
    assert sentence.startswith("For syntax, the mean gain")
