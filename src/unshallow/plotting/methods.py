"""The plotting methods of `Results`. Matplotlib is imported when the first is called."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from unshallow.analysis.verdicts import Tables, decisive_tests
from unshallow.errors import UnshallowError, listing, suggest

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from unshallow.plotting.style import Colours, Key


class ResultPlots:
    """Each `plot_` method draws a panel of the report into `ax`, or into a new figure, and returns the axes."""

    if TYPE_CHECKING:

        @property
        def tables(self) -> dict[str, pd.DataFrame]: ...
        @property
        def dataset(self) -> xr.Dataset: ...
        @property
        def simulated(self) -> bool: ...

    def plot_counts(self, ax: "Axes | None" = None) -> "Axes":
        """Draw how many channels are responsive and unique for each level, with the controls beside them.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from unshallow.plotting.brain_figures import draw_counts

        return self._plot(draw_counts, self._having("levels", "recordings"), ax)

    def plot_curves(
        self, ax: "Axes | None" = None, *, channel: str | None = None, participant: str | None = None
    ) -> "Axes":
        """Draw each level over lags: its mean on held-out channels with a 95% band, or one channel's r.

        Without lags, the levels' sizes are drawn side by side.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        channel : str, optional
            A name in the channel table.
        participant : str, optional
            Whose channel, if several people have that name.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> figure, (left, right) = plt.subplots(1, 2, layout="constrained")
        >>> results.plot_curves(ax=left)
        >>> results.plot_curves(ax=right, participant="sub-01", channel="E3")
        """
        from unshallow.plotting.brain_figures import draw_curves, draw_lines

        tables = self._having("levels", "recordings")
        if channel is None and participant is not None:
            raise UnshallowError("plot_curves takes a participant only with a channel.")
        if channel is None:
            return self._plot(draw_curves, tables, ax)
        r = self.dataset.r.isel(channel=self._position_of(channel, participant))
        curves = r.to_dataframe(dim_order=["level", "lag"]).reset_index()
        return self._plot(lambda axes, _, colours: draw_lines(axes, curves, "r", colours), tables, ax)

    def plot_brain(self, ax: "Axes | None" = None, *, level: str | None = None, lag: float | None = None) -> "Axes":
        """Draw the channels that have a finding, with areas in proportion to r.

        Channels in MNI space go on a template cortex, sensors on a head, and channels without positions in a grid.
        A finding is `unique` where that was tested, and else `responsive`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        level : str, optional
            By default, each channel has the colour of the level that adds most to it.
        lag : float, optional
            Seconds from word onset; the nearest lag is drawn. By default, each channel's peak.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> results.plot_brain(level="meaning", lag=0.3)
        """
        from unshallow.plotting.maps import draw_brain

        tables = self._having("levels", "recordings")
        levels = tables["levels"].level.tolist()
        if level is not None and level not in levels:
            raise UnshallowError(f"there is no level {level!r}. {suggest(level, levels)}")
        r = None if lag is None else self._r_at(lag)
        return self._plot(partial(draw_brain, level=level, r=r), tables, ax)

    def plot_latencies(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the time of each level's peak in seconds, with its 95% interval, for the levels that were found.

        The interval is over people, or for a result of one person over the story's folds.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from unshallow.plotting.brain_figures import draw_latencies

        return self._plot(draw_latencies, self._having("latencies", "recordings with three lags or more"), ax)

    def plot_gains(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each channel's unique gain for each level, in colour where it passes its test.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from unshallow.plotting.brain_figures import draw_gains

        tables = self._having("levels", "recordings")
        if "unique" not in decisive_tests(tables).values():
            raise UnshallowError("these results have no unique gains: no level was tested against the others.")
        return self._plot(draw_gains, tables, ax)

    def plot_layers(self, ax: "Axes | None" = None) -> "Axes":
        """Draw a sweep's mean held-out r by layer for each model, or without a sweep the probes' accuracy by layer.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from unshallow.plotting.sweep_figures import draw_layers

        if "layer_scores" not in self.tables and "probe_curves" in self.tables:
            return self.plot_probes(ax)
        return self._plot(draw_layers, self._having("layer_scores", "a [sweep] or [probes]"), ax)

    def plot_probes(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each probe's accuracy by layer, with a dot at its saturation layer.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from unshallow.plotting.sweep_figures import draw_probes

        return self._plot(draw_probes, self._having("probe_curves", "[probes]"), ax, of_recordings=False)

    def figure(self, name: str) -> "Figure":
        """One of the report's figures, whole.

        Parameters
        ----------
        name : str
            As its file in `figures/`, without the suffix: "overview", "topography", "figure7_overlap" and so on.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> results.figure("overview").savefig("overview.png", dpi=300)
        """
        from unshallow.plotting.catalogue import PLOTS, draw_plot, house_style

        plots = {plot.name: plot for plot in PLOTS}
        if name not in plots:
            raise UnshallowError(f"there is no figure {name!r}. {suggest(name, plots)}")
        with house_style():
            drawing = draw_plot(plots[name], self.tables, self.simulated)
        if drawing is None:
            raise UnshallowError(f"these results hold nothing for the figure {name!r}.")
        return drawing.figure

    def _having(self, table: str, source: str) -> Tables:
        if table not in self.tables:
            raise UnshallowError(f"these results have no table {table!r}. It needs {source}.")
        return self.tables

    def _position_of(self, channel: str, participant: str | None) -> int:
        names, people = self.dataset["name"].values, self.dataset.participant.values
        if participant is not None and participant not in people:
            raise UnshallowError(f"there is no participant {participant!r}. {suggest(participant, pd.unique(people))}")
        among = np.flatnonzero((people == participant) | (participant is None))
        matching = among[names[among] == str(channel)]
        if not len(matching):
            raise UnshallowError(f"there is no channel {channel!r}. {suggest(str(channel), pd.unique(names[among]))}")
        if len(matching) > 1:
            raise UnshallowError(f"{listing(people[matching])} each have a channel {channel!r}. Name the participant.")
        return int(matching[0])

    def _r_at(self, lag: float) -> pd.Series:
        """For each row of the channel table."""
        lags = self.dataset.lag.values
        margin = np.diff(lags).max(initial=0)
        if not lags.min() - margin <= lag <= lags.max() + margin:
            raise UnshallowError(f"lag {lag:g} is outside the window, {lags.min():g} to {lags.max():g} s.")
        r = self.dataset.r.sel(lag=lag, method="nearest").to_dataframe().reset_index()
        keys = ["participant", "channel", "level"]
        return self.tables["channels"].merge(r.assign(channel=r["name"])[[*keys, "r"]], "left", keys).r

    def _plot(
        self,
        draw: "Callable[[Axes, Tables, Colours], Key]",
        tables: Tables,
        ax: "Axes | None",
        of_recordings: bool = True,
    ) -> "Axes":
        from unshallow.plotting.catalogue import house_style
        from unshallow.plotting.style import labels_of, palette

        with house_style():
            if ax is None:
                from matplotlib import pyplot

                ax = pyplot.figure(figsize=(6.4, 3), layout="constrained").add_subplot()
            key = draw(ax, tables, palette(tables))
            if key:
                ax.legend(key, labels_of(key), loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.2)
            if self.simulated and of_recordings:
                ax.set_title("Simulated data", loc="right", fontsize=7.5, color="#B00020")
        return ax
