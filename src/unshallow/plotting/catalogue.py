"""Every figure of a report: its file's name, its section, its title and the table that it needs."""

import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from unshallow.analysis.verdicts import Tables
from unshallow.plotting import brain_figures as brain
from unshallow.plotting import maps, sweep_figures
from unshallow.plotting import model_figures as model
from unshallow.plotting import paper_figures as paper
from unshallow.plotting.style import RC, Colours, Drawing, palette

Draw = Callable[[Tables, Colours], Drawing | None]  # None where there is nothing to show


@dataclass(frozen=True)
class Plot:
    name: str
    section: str
    needs: str
    draw: Draw
    title: str


@dataclass(frozen=True)
class SavedFigure:
    plot: Plot
    caption: str
    svg: bytes
    inches: float  # its width


def _captioned(draw: Callable[[Tables, Colours], Figure], caption: str | Callable[[Tables], str]) -> Draw:
    def drawing(tables: Tables, colours: Colours) -> Drawing:
        return Drawing(draw(tables, colours), caption if isinstance(caption, str) else caption(tables))

    return drawing


def _probes_caption(tables: Tables) -> str:
    layers = tables["saturation"].layer
    caption = "Probe accuracy by layer, with 95% bands, and with each task scaled to its best layer."
    if layers.notna().any():
        caption += " A dot marks the saturation layer."
    if layers.isna().any():
        caption += " A dotted curve is at chance, and has no saturation layer."
    return caption


_PEOPLE = [
    ("unique_gain", "levels", brain.unique_gain, "What each level adds to the others"),
    ("held_out_curves", "held_out_curves", brain.held_out_curves, "Each level on held-out channels"),
    ("controls", "controls", brain.controls, "The real result beside the controls"),
    ("topography", "channels", maps.topography, "Peak r over the scalp"),
]
_PAPER = [
    ("figure3a_peak_by_level", "adjacent_levels", paper.peak_by_level, "Peak r by level"),
    ("figure3b_peak_by_participant", "peak_by_participant", paper.peak_by_participant, "Peak r by participant"),
    ("figure4a_time_courses", "time_courses", paper.time_courses, "Time courses"),
    ("figure4b_top_channels", "top_channels", paper.top_channels, "The strongest channels"),
    ("figure5a_responsive_channels", "channels", maps.responsive_channels, "Responsive channels"),
    ("figure5b_dominant_level", "dominant", maps.dominant, "The dominant level"),
    ("figure6a_regions", "region_groups", paper.region_groups, "Peak r by group of regions"),
    ("figure6b_visual_cortex", "visual_cortex", paper.visual_cortex, "Peak r in visual cortex"),
    ("figure7_overlap", "overlap", paper.overlap, "Overlap of the levels"),
    ("figure8_all_regions", "all_regions", paper.all_regions, "Peak r by region"),
]
_MODEL = [
    ("figure1c_probes", "probe_curves", _captioned(model.probe_curves, _probes_caption), "Probes by layer"),
    (
        "figure2a_cosines",
        "separation",
        _captioned(model.cosines, "Mean absolute cosine between a token's vectors at two levels, on held-out text."),
        "Cosines between levels",
    ),
    (
        "sample_correlations",
        "separation",
        _captioned(model.correlations, "Mean absolute correlation, over tokens, between two levels' dimensions."),
        "Correlations between levels",
    ),
    (
        "level_r2",
        "separation",
        _captioned(
            model.predictability,
            "How well each row's level predicts each column's. A rotated copy would pass the check by cosines, "
            "but not this one.",
        ),
        "Predicting one level from another",
    ),
    (
        "figure2b_cross_probing",
        "cross_probing",
        _captioned(model.cross_probing, "Each task's accuracy when probed on each level, beside word counts alone."),
        "Each task probed on each level",
    ),
]
PLOTS = [
    Plot("overview", "findings", "levels", brain.overview, "The levels at a glance"),
    Plot("layers", "sweep", "layer_scores", sweep_figures.layers, "Brain score by layer"),
    *(
        Plot(name, section, needs, draw, title)
        for section, plots in (("people", _PEOPLE), ("paper", _PAPER), ("model", _MODEL))
        for name, needs, draw, title in plots
    ),
]


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG keeps such text for the browser's fonts
        yield


def draw_plot(plot: Plot, tables: Tables, simulated: bool) -> Drawing | None:
    """The figure under its title, or None if the tables hold nothing for it. Call it within `house_style`."""
    if plot.needs not in tables:
        return None
    drawing = plot.draw(tables, palette(tables))
    if drawing is None:
        return None
    figure, title = drawing.figure, plot.title
    if simulated and plot.section != "model":
        title += " (simulated data)"
    lines = textwrap.wrap(title, int(11 * figure.get_figwidth()))
    figure.set_figheight(figure.get_figheight() + 0.2 * len(lines))
    # Not bold, since each further font doubles the time that a PDF takes.
    figure.suptitle("\n".join(lines), x=0.005, ha="left", fontsize=11)
    return drawing


def save_figures(folder: Path, tables: Tables, simulated: bool, plots: Sequence[Plot] = PLOTS) -> list[SavedFigure]:
    """Write every figure that the tables allow, as SVG and PDF."""
    folder.mkdir(parents=True, exist_ok=True)
    saved = []
    with house_style():
        for plot in plots:
            drawing = draw_plot(plot, tables, simulated)
            if drawing is None:
                continue
            figure, svg = drawing.figure, folder / f"{plot.name}.svg"
            # Laid out once. With a layout engine, each `savefig` would draw the figure twice.
            if engine := figure.get_layout_engine():
                engine.execute(figure)
            figure.set_layout_engine(None)
            figure.savefig(svg, metadata={"Date": None})
            figure.savefig(svg.with_suffix(".pdf"), metadata={"CreationDate": None})
            saved.append(SavedFigure(plot, drawing.caption, svg.read_bytes(), figure.get_figwidth()))
    return saved
