// The chosen channel: every level's curve over lags, or its bar where there is one lag, and its rows of the table.

const CHOSEN_COLUMNS = ["peak_r", "peak_lag", "responsive", "unique_gain", "unique"];

// Round numbers that lie from `low` to `high`.
function ticksOf(low, high, most) {
  const decade = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].map((factor) => factor * decade).find((size) => (high - low) / size <= most);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, at) => Number(((first + at) * step).toPrecision(6)));
}

class ChosenChannel {
  constructor(channels) {
    Object.assign(this, { channels, explorer: channels.explorer, parent: byId("curves") });
    const kinds = this.explorer.curves.map(({ label: name }, at) => [at, name]);
    if (kinds.length > 1) addChoices(byId("curve-kinds"), "curve", kinds);
    byId("save-curves").onclick = () => saveSvg("curves.svg", this.#picture(true));
    state.watch(["chosen"], () => this.#drawRows());
    state.watch(["chosen", "curve", "lag"], () => this.#draw());
    new ResizeObserver(() => this.parent.clientWidth !== this.width && this.#draw()).observe(this.parent);
  }

  #drawRows() {
    const { channels, explorer } = this;
    byId("chosen").textContent = channels.name(channels.chosen);
    const names = CHOSEN_COLUMNS.filter((name) => channels.columns.has(name) && (name !== "peak_lag" || explorer.lags.length > 1));
    const columns = ["level", ...names].map((name) => channels.columns.get(name));
    const heads = columns.map((column) => element("th", { scope: "col", class: column.kind, title: column.meaning }, column.heading));
    const rows = channels.rowsOf(channels.chosen).map((row) => element("tr", {}, ...columns.map((column) => cellOf(column, row))));
    byId("chosen-rows").replaceChildren(element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...rows));
  }

  #draw() {
    this.width = this.parent.clientWidth || 400;
    const svg = svgOf(this.#picture(false));
    svg.setAttribute("role", "img");
    svg.setAttribute("aria-labelledby", "chosen");
    this.parent.replaceChildren(svg);
  }

  // The key lies above the plot, where it can cover nothing.
  #picture(titled) {
    const { channels, width, explorer: { lags, colours, curves, simulated } } = this;
    const kind = state.get("curve") ?? 0;
    const lines = channels.rowsOf(channels.chosen)
      .map((row) => ({ level: channels.levelOf(row), values: lags.map((_, lag) => channels.curve(kind, row, lag)) }))
      .filter(({ values }) => values.some((value) => value !== null));
    const pen = (level) => ({ ...stroke(colours[level], 1.8), ...(level === "full" && { "stroke-dasharray": "4 2" }) });
    const entries = lines.map(({ level }) => ({ text: level, draw: (x, y) => path(`M${x - 9} ${y} h18`, pen(level)) }));
    const key = keyShapes(entries, titled ? 22 : 0, width);
    const [left, right, top, bottom] = [58, width - 14, key.bottom + 6, key.bottom + 226];

    const all = lines.flatMap(({ values }) => values);
    const [least, most] = [Math.min(0, ...all), Math.max(0.001, ...all)];
    const [low, high] = [least - 0.05 * (most - least), most + 0.05 * (most - least)];
    const yOf = (value) => bottom - ((value - low) / (high - low)) * (bottom - top);
    const xOf = (lag) => left + ((lag - lags[0]) / (lags.at(-1) - lags[0])) * (right - left);
    const shapes = [...key.shapes, label(13, (top + bottom) / 2, curves[kind].label, "middle", { turn: -90 })];
    if (titled) shapes.push(label(2, 15, channels.name(channels.chosen) + (simulated ? " · simulated data" : ""), "start", { size: 13 }));
    for (const tick of ticksOf(low, high, 6)) {
      shapes.push(path(`M${left} ${yOf(tick)} H${right}`, stroke(tick ? "#e6eaee" : GREY)), label(left - 6, yOf(tick) + 4, String(tick), "end"));
    }
    if (lags.length === 1) {
      const step = (right - left) / lines.length;
      lines.forEach(({ level, values }, at) => {
        const bar = `M${left + step * (at + 0.2)} ${yOf(0)} V${yOf(values[0])} h${0.6 * step} V${yOf(0)} Z`;
        shapes.push({ ...path(bar, { fill: colours[level] }), title: level });
      });
      return { shapes, width, height: bottom + 10 };
    }
    for (const tick of ticksOf(lags[0], lags.at(-1), 7)) {
      shapes.push(path(`M${xOf(tick)} ${top} V${bottom}`, stroke(tick ? "#e6eaee" : GREY)), label(xOf(tick), bottom + 15, String(tick)));
    }
    shapes.push(label((left + right) / 2, bottom + 33, "Time from word onset (s)"));
    for (const { level, values } of lines) {
      const points = values.flatMap((value, lag) => (value === null ? [] : [`${xOf(lags[lag]).toFixed(1)} ${yOf(value).toFixed(1)}`]));
      shapes.push({ ...path(`M${points.join(" L")}`, { ...pen(level), "stroke-linejoin": "round" }), title: level });
    }
    const marked = lags[state.get("lag")];
    if (marked !== undefined) shapes.push(path(`M${xOf(marked)} ${top} V${bottom}`, { ...stroke(INK), "stroke-dasharray": "2 3" }));
    return { shapes, width, height: bottom + 42 };
  }
}
