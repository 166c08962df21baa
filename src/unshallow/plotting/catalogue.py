"""Which figures a run's tables allow, with their captions."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from unshallow.analysis.anatomy import in_mni
from unshallow.plotting import brain_figures as brain
from unshallow.plotting import maps
from unshallow.plotting import model_figures as model
from unshallow.plotting.style import RC, Colours


@dataclass(frozen=True)
class Plot:
    name: str
    section: str
    needs: str | Callable[[model.Tables], object]
    draw: Callable[[model.Tables, Colours], Figure]
    caption: str


def _has_mni(tables: model.Tables) -> object:
    return "channels" in tables and in_mni(tables["channels"]).any()


_BANDS = "95% intervals from a bootstrap over participants and then channels."
_SELECTED = "Channels at an uncorrected two-sided p < 0.05"
PLOTS = [
    Plot(
        "unique_gain",
        "people",
        lambda tables: "gain" in tables.get("levels", ()),
        brain.unique_gain,
        f"The share of variance that each level adds to the others. The mean is over all channels, with {_BANDS}",
    ),
    Plot(
        "held_out_curves",
        "people",
        "held_out_curves",
        brain.held_out_curves,
        f"Each level's curve in each fold, on the channels that the other folds choose, with {_BANDS}",
    ),
    Plot("controls", "people", "controls", brain.controls, "The real result beside each control."),
    Plot(
        "topography",
        "people",
        lambda tables: "channels" in tables and len(maps.on_scalp(tables["channels"])),
        maps.topography,
        "Peak r, averaged over participants. White dots mark sensors responsive in anyone.",
    ),
    Plot(
        "figure3a_peak_by_level",
        "paper",
        "peak_by_level",
        brain.peak_by_level,
        (
            "Figure 3a. Peak r of responsive channels, with their number. Red lines are means; stars are Welch's "
            "test of adjacent levels."
        ),
    ),
    Plot(
        "figure3b_peak_by_participant",
        "paper",
        "peak_by_participant",
        brain.peak_by_participant,
        "Figure 3b. Peak r of each participant's responsive channels, with their number.",
    ),
    Plot(
        "figure4a_time_courses",
        "paper",
        "time_courses",
        brain.time_courses,
        (
            "Figure 4a. Responsive channels among the top tenth by z, with 95% bootstrap bands. Crosses mark r > 0 "
            "(one-tailed t, FDR q < 0.05)."
        ),
    ),
    Plot(
        "figure4b_top_channels",
        "paper",
        "top_channels",
        brain.top_channels,
        "Figure 4b. Up to eight of those channels for each level.",
    ),
    Plot(
        "figure5a_responsive_channels",
        "paper",
        _has_mni,
        maps.on_brain,
        "Figure 5a. Responsive channels in MNI space: left hemisphere, from above, right hemisphere.",
    ),
    Plot(
        "figure5b_dominant_level",
        "paper",
        _has_mni,
        maps.dominant,
        (
            "Figure 5b. The level with the highest z, or a tie where its r does not beat every other level's across "
            "folds."
        ),
    ),
    Plot(
        "figure6a_regions",
        "paper",
        "region_groups",
        brain.region_groups,
        f"Figure 6a. {_SELECTED}, with their number and the people behind each region.",
    ),
    Plot(
        "figure6b_visual_cortex",
        "paper",
        "visual_cortex",
        brain.visual_cortex,
        (
            f"Figure 6b. {_SELECTED} in visual cortex. Stars are one-tailed Welch tests of the deepest level against "
            "each other."
        ),
    ),
    Plot("figure7_overlap", "paper", "overlap", brain.overlap, "Figure 7. Channels responsive to both levels."),
    Plot("figure8_all_regions", "paper", "all_regions", brain.all_regions, f"Figure 8. {_SELECTED}, by region."),
    Plot(
        "figure1c_probes",
        "model",
        "probe_curves",
        model.probe_curves,
        (
            "Figure 1c. Probe accuracy by layer, with 95% bands. A dot marks the saturation layer. A dotted curve "
            "is at chance and has none."
        ),
    ),
    Plot(
        "figure2a_cosines",
        "model",
        "separation",
        model.cosines,
        "Figure 2a. Mean |cosine| between a token's vectors, on held-out text.",
    ),
    Plot(
        "sample_correlations",
        "model",
        "separation",
        model.correlations,
        "Mean |correlation| over tokens between two levels' dimensions.",
    ),
    Plot(
        "level_r2",
        "model",
        "separation",
        model.predictability,
        (
            "How well each row's level predicts each column's. A rotated copy would pass the cosine check, but not "
            "this one."
        ),
    ),
    Plot(
        "figure2b_cross_probing",
        "model",
        "cross_probing",
        model.cross_probing,
        "Figure 2b. Each task probed on each level, beside word counts alone.",
    ),
]


def draw_figures(folder: Path, tables: model.Tables, colours: Colours, simulated: bool) -> list[Plot]:
    """Write every figure that the tables allow, as SVG and PDF."""
    plots = [plot for plot in PLOTS if (plot.needs(tables) if callable(plot.needs) else plot.needs in tables)]
    folder.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG keeps such text for the browser's fonts
        for plot in plots:
            figure = plot.draw(tables, colours)
            if simulated and plot.section != "model":
                if engine := figure.get_layout_engine():
                    strip = 0.12 / figure.get_figheight()
                    engine.set(rect=(0, strip, 1, 1 - strip))  # type: ignore[call-arg]
                figure.text(0.998, 0.002, "Simulated data", ha="right", va="bottom", color="#B00020", fontsize=6.5)
            figure.savefig(folder / f"{plot.name}.svg", metadata={"Date": None})
            figure.set_layout_engine("none")  # laid out already
            figure.savefig(folder / f"{plot.name}.pdf", metadata={"CreationDate": None})
    return plots
