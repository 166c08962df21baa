// The map of the channels. Area shows r, and colour shows the level. It ignores the wheel, so the page scrolls past.

const PARTICIPANT = "channels filter participant"; // the map follows the table's filter
const CLICK_REACH = 10; // pixels
const NO_FINDING = "#7d8792";

class ChannelMap {
  #background = { key: null };
  #marks = [];
  #turn = [0, 0];

  constructor(channels, surfaces) {
    Object.assign(this, { channels, surfaces, explorer: channels.explorer, canvas: byId("map") });
    this.solid = byId("sides") !== null;
    const highest = channels.columns.get("peak_r").values.reduce((most, r) => Math.max(most, r), 0.2);
    this.highest = Math.ceil(10 * highest) / 10;
    this.#addControls();
    this.#listenToPointer();
    state.watch(["level", "lag", "view", "chosen", PARTICIPANT], () => this.draw());
    new ResizeObserver(() => this.canvas.clientWidth !== this.picture.width && this.draw()).observe(this.canvas);
  }

  #addControls() {
    const { levels, colours, points } = this.explorer;
    const swatch = (level) => element("i", { class: "swatch", style: `background: ${colours[level]}` });
    const each = levels.map((level, at) => [at, swatch(level), level]);
    addChoices(byId("levels"), "level", levels.length > 1 ? [[null, "All levels"], ...each] : each);

    const people = [...new Set(this.channels.columns.get("participant").values)];
    const select = byId("participant");
    select.append(new Option("all", ""), ...people.map((name) => new Option(name, name)));
    select.oninput = () => state.set({ [PARTICIPANT]: select.value, "channels page": 0 });
    state.watch([PARTICIPANT], () => { select.value = state.get(PARTICIPANT) ?? ""; });
    byId("participant-control").hidden = people.length === 1;

    if (this.solid) {
      const onBrain = this.explorer.layout === "brain";
      const hasChannels = ([name]) => !onBrain || points.some((point) => point && point[0] * VIEWPOINTS[name].side >= 0);
      const sides = [["left", "Left"], ["right", "Right"]].filter(hasChannels);
      const views = [...(onBrain && sides.length > 1 ? [["both", "Both sides"]] : []), ...sides, ["above", "From above"]];
      this.firstView = views[0][0];
      addChoices(byId("sides"), "view", views);
      byId("sides").addEventListener("click", () => this.#turnTo([0, 0]));
    }
    byId("reset").onclick = () => {
      state.set({ view: null, level: null, lag: null, [PARTICIPANT]: null, "channels page": 0 });
      this.#turnTo([0, 0]);
    };
    byId("save-map").onclick = () => {
      for (const { shape, channel } of this.#marks) shape.title = this.channels.name(channel);
      saveSvg("map.svg", this.picture);
    };
    if (byId("lag")) this.#addSlider();
  }

  #addSlider() {
    const [slider, atPeak, { lags }] = [byId("lag"), byId("at-peak"), this.explorer];
    slider.value = Math.max(0, lags.findIndex((lag) => lag >= 0));
    slider.oninput = () => state.set({ lag: slider.valueAsNumber }, "lag");
    atPeak.onchange = () => state.set({ lag: atPeak.checked ? null : slider.valueAsNumber });
    state.watch(["lag"], () => {
      const lag = state.get("lag");
      atPeak.checked = lag === null;
      if (lag !== null) slider.value = lag;
      byId("lag-text").textContent = lag === null ? "" : milliseconds(lags[lag]);
      slider.setAttribute("aria-valuetext", milliseconds(lags[slider.valueAsNumber]));
    });
  }

  #turnTo(turn) {
    if (!this.solid || String(turn) === String(this.#turn)) return;
    this.#turn = turn;
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  #listenToPointer() {
    const { canvas } = this;
    let press = null;
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      press = { x: event.clientX, y: event.clientY, turn: this.#turn, dragged: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!press) return this.#hover(this.#markAt(event));
      const [across, down] = [event.clientX - press.x, event.clientY - press.y];
      press.dragged ||= Math.hypot(across, down) > 4;
      if (press.dragged) this.#turnTo([press.turn[0] - across / 120, press.turn[1] + down / 120]);
      return this.#hover(null);
    };
    canvas.onpointerup = (event) => {
      const mark = press && !press.dragged ? this.#markAt(event) : null;
      if (mark) state.set({ chosen: mark.channel });
      press = null;
    };
    canvas.onpointercancel = () => { press = null; };
    canvas.onpointerleave = () => this.#hover(null);
    canvas.onkeydown = (event) => {
      const step = { ArrowLeft: [0.2, 0], ArrowRight: [-0.2, 0], ArrowUp: [0, -0.2], ArrowDown: [0, 0.2] }[event.key];
      if (!step || !this.solid || event.altKey) return;
      event.preventDefault();
      this.#turnTo([this.#turn[0] + step[0], this.#turn[1] + step[1]]);
    };
  }

  // What is under the pointer, findings first; or else the nearest within reach. Of overlaid channels, the strongest.
  #markAt({ offsetX, offsetY }) {
    let best = null;
    for (const mark of this.#marks) {
      const distance = Math.hypot(mark.shape.cx - offsetX, mark.shape.cy - offsetY);
      if (distance > Math.max(CLICK_REACH, mark.shape.r)) continue;
      const merit = (distance <= mark.shape.r ? 100 * (1 + mark.finding) : 0) - distance + mark.r / 100;
      if (best === null || merit > best.merit) best = { ...mark, merit };
    }
    return best;
  }

  #hover(mark) {
    const tooltip = byId("tooltip");
    tooltip.hidden = !mark;
    this.canvas.style.cursor = mark ? "pointer" : this.solid ? "grab" : "";
    if (!mark) return;
    const { channels, explorer: { lags, tests } } = this;
    const level = channels.levelOf(mark.row);
    const lag = lags[state.get("lag")] ?? channels.value("peak_lag", mark.row);
    const when = lags.length > 1 ? ` at ${milliseconds(lag)}` : "";
    const finding = ["no finding", "responsive, not unique", tests[level]][mark.finding];
    tooltip.textContent = `${channels.name(mark.channel)}\n${level}: r = ${mark.r.toFixed(3)}${when}\n${finding}`;
    tooltip.style.left = `${Math.max(0, Math.min(mark.shape.cx + 12, this.picture.width - tooltip.offsetWidth))}px`;
    tooltip.style.top = `${this.canvas.offsetTop + mark.shape.cy + 14}px`;
  }

  #backgroundAt(width) {
    const view = state.get("view") ?? this.firstView;
    const key = String([width, view, this.#turn]);
    if (key === this.#background.key) return this.#background;
    const { explorer } = this;
    if (this.solid) this.#background = solidBackground(explorer, this.surfaces, view, this.#turn, width);
    else this.#background = explorer.layout === "scalp" ? scalpBackground(width) : gridBackground(explorer, width);
    return Object.assign(this.#background, { key });
  }

  #symbol(x, y, r, finding, colour) {
    const radius = Math.max(1.3, this.largest * Math.sqrt(Math.max(r, 0) / this.highest));
    if (finding === FINDINGS.found) return circle(x, y, Math.max(2, radius), { fill: colour, ...stroke("#fff", 0.7) });
    if (finding === FINDINGS.responsive) return circle(x, y, Math.max(2, radius), stroke(colour, 1.3));
    return circle(x, y, radius, { fill: NO_FINDING });
  }

  #placeMarks(panes) {
    const { channels, explorer } = this;
    const [level, lag, person] = [state.get("level"), state.get("lag"), state.get(PARTICIPANT)];
    const marks = [];
    explorer.points.forEach((point, channel) => {
      const pane = point && panes.find(({ side }) => point[0] * side >= 0);
      const row = level === null ? channels.leadingRow(channel) : channels.rowOf(channel, level);
      if (!pane || (person && channels.value("participant", row) !== person)) return;
      const r = (lag === null ? channels.value("peak_r", row) : channels.curve(0, row, lag)) ?? 0;
      const [[x, y], finding] = [pane.project(point), channels.finding(row)];
      marks.push({ channel, row, r, finding, shape: this.#symbol(x, y, r, finding, explorer.colours[channels.levelOf(row)]) });
    });
    // Findings lie on top, and small marks on large ones.
    return marks.sort((a, b) => a.finding - b.finding || b.r - a.r);
  }

  #keyEntries() {
    const { channels, explorer: { levels, colours, tests } } = this;
    const entry = (text, r, finding, colour) => ({ text, draw: (x, y) => this.#symbol(x, y, r, finding, colour) });
    const middling = this.highest * (5.5 / this.largest) ** 2; // a radius at which colours can be told apart
    const entries = [];
    for (const level of levels) {
      const shown = this.#marks.some((mark) => mark.finding === FINDINGS.found && channels.levelOf(mark.row) === level);
      if (shown) entries.push(entry(`${level} (${tests[level]})`, middling, FINDINGS.found, colours[level]));
    }
    if (this.#marks.some(({ finding }) => finding === FINDINGS.responsive)) {
      entries.push(entry("responsive, not unique", middling, FINDINGS.responsive, colours[levels[state.get("level")]] ?? INK));
    }
    if (this.#marks.some(({ finding }) => finding === FINDINGS.none)) entries.push(entry("no finding", middling / 4, FINDINGS.none));
    return [...entries, ...[Math.round(5 * this.highest) / 20, this.highest].map((r) => entry(`r = ${numberText(r)}`, r, FINDINGS.found, INK))];
  }

  #title() {
    const { levels, lags, simulated } = this.explorer;
    const subject = levels[state.get("level")] ?? (levels.length > 1 ? "Each channel's leading level" : levels[0]);
    const size = state.get("lag") === null ? `${lags.length > 1 ? "peak" : "held-out"} r` : `r at ${milliseconds(lags[state.get("lag")])}`;
    return [subject, size, state.get(PARTICIPANT), simulated && "simulated data"].filter(Boolean).join(" · ");
  }

  draw() {
    const width = this.canvas.clientWidth || 600; // it has none in a hidden frame
    const background = this.#backgroundAt(width);
    const byCount = Math.min(10, Math.max(2.5, 52 / this.channels.count ** 0.3));
    this.largest = background.room ? Math.min(11, Math.max(2, background.room)) : Math.min(11, byCount * background.zoom);
    this.#marks = this.#placeMarks(background.panes);
    const chosen = this.#marks.filter(({ channel }) => channel === this.channels.chosen);
    const key = keyShapes(this.#keyEntries(), background.height + 20, width);
    const shapes = [
      ...background.shapes,
      ...this.#marks.map(({ shape }) => shape),
      ...chosen.map(({ shape }) => circle(shape.cx, shape.cy, shape.r + 3, stroke(INK, 2))),
      label(2, background.height + 14, this.#title(), "start", { size: 13 }),
      ...key.shapes,
    ];
    this.picture = { shapes, width, height: key.bottom };
    const density = Math.max(2, devicePixelRatio); // fine enough to print
    Object.assign(this.canvas, { width: Math.round(width * density), height: Math.round(key.bottom * density) });
    this.canvas.style.height = `${key.bottom}px`;
    const context = this.canvas.getContext("2d");
    context.scale(density, density);
    paint(context, shapes);
  }
}
