"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const SHOWN_ROWS = 300;
const CONFIG = { displayModeBar: false, responsive: true };
const integers = (text) => new Int16Array(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
// Plotly reads tags in its labels, and names must stay text.
const inert = (text) => String(text).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const curves = integers(data.curves);
const rows = data.rows.map((cells, at) => ({ cells, channel: Math.floor(at / data.levels.length) }));
const cell = (row, name) => row.cells[data.columns.indexOf(name)];
const rowsOf = (channel) => rows.slice(channel * data.levels.length, (channel + 1) * data.levels.length);
const nameOf = (channel) => {
  const [person, name, region] = ["participant", "channel", "region"].map((column) => cell(rowsOf(channel)[0], column));
  return [person, name, region !== name && region].filter(Boolean).join(" · ");
};
const table = document.getElementById("channel-table");
const filter = document.getElementById("filter");
const brain = document.getElementById("brain");
const order = { column: data.columns.indexOf("peak_r"), sign: -1 };
let chosen = null;

function choose(channel) {
  if (channel === chosen) return;
  chosen = channel;
  document.getElementById("chosen").textContent = nameOf(channel);
  const count = data.lags.length;
  const traces = data.levels.map((level, at) => {
    const start = (channel * data.levels.length + at) * count;
    const y = Array.from(curves.subarray(start, start + count), (value) => value / 10000);
    const color = data.colours[level];
    if (count === 1) return { type: "bar", x: [inert(level)], y, name: inert(level), marker: { color } };
    return { mode: "lines", x: data.lags, y, name: inert(level), line: { color, dash: level === "full" ? "dot" : "solid" } };
  });
  Plotly.react("curves", traces, {
    margin: { t: 30, r: 10, b: 45, l: 55 },
    showlegend: count > 1,
    legend: { orientation: "h", y: 1.1 },
    xaxis: { title: { text: count > 1 ? "Time from word onset (s)" : "" } },
    yaxis: { title: { text: "Held-out r" } },
  }, CONFIG);
  if (brain?.data) {
    const [x, y, z] = data.places[channel] ?? [null, null, null];
    // Later, because restyling inside Plotly's own click handler fires the click again.
    setTimeout(() => Plotly.restyle(brain, { x: [[x]], y: [[y]], z: [[z]] }, [2]));
  }
  drawTable();
}

function text(value) {
  if (value === null) return "";
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "number" ? String(Number(value.toPrecision(3))) : value;
}

function compare(first, second) {
  const [a, b] = [first.cells[order.column], second.cells[order.column]];
  if (a === null || b === null) return (a === null) - (b === null);
  return order.sign * (typeof a === "string" ? a.localeCompare(b, undefined, { numeric: true }) : a - b);
}

function drawTable() {
  const words = filter.value.toLowerCase().split(/\s+/);
  const labels = (row) => row.cells.filter((value) => typeof value === "string").join(" ").toLowerCase();
  const matching = rows.filter((row) => words.every((word) => labels(row).includes(word))).sort(compare);
  table.tBodies[0].replaceChildren(...matching.slice(0, SHOWN_ROWS).map((row) => {
    const line = document.createElement("tr");
    line.classList.toggle("chosen", row.channel === chosen);
    line.tabIndex = 0;
    line.onclick = () => choose(row.channel);
    line.onkeydown = (event) => { if (event.key === "Enter") choose(row.channel); };
    for (const value of row.cells) line.insertCell().textContent = text(value);
    return line;
  }));
  document.getElementById("count").textContent = `${Math.min(SHOWN_ROWS, matching.length)} of ${matching.length} rows`;
  table.querySelectorAll("th").forEach((head, at) => {
    head.setAttribute("aria-sort", at !== order.column ? "none" : order.sign > 0 ? "ascending" : "descending");
  });
}

function drawHeader() {
  const line = table.tHead.insertRow();
  data.columns.forEach((name, at) => {
    const head = line.appendChild(document.createElement("th"));
    head.appendChild(document.createElement("button")).textContent = name.replaceAll("_", " ");
    head.onclick = () => {
      Object.assign(order, { column: at, sign: order.column === at ? -order.sign : 1 });
      drawTable();
    };
  });
}

// A channel takes the colour of the level that adds most to the others, or without that test the highest z.
function colourOf(channel) {
  const [flag, size] = data.columns.includes("unique") ? ["unique", "unique_gain"] : ["responsive", "z_score"];
  const found = rowsOf(channel).filter((row) => cell(row, flag) && cell(row, "level") !== "full");
  return found.length ? data.colours[cell(found.sort((a, b) => cell(b, size) - cell(a, size))[0], "level")] : null;
}

async function drawBrain() {
  const thirds = (values) => [0, 1, 2].map((at) => Array.from(values.subarray(at * values.length / 3, (at + 1) * values.length / 3)));
  const [x, y, z] = thirds(integers(data.surface.points)).map((axis) => axis.map((value) => value / 10));
  const [i, j, k] = thirds(integers(data.surface.faces));
  const located = data.places.flatMap((place, channel) => (place ? [channel] : []));
  const along = (axis) => located.map((channel) => data.places[channel][axis]);
  const colours = located.map(colourOf);
  const hidden = { visible: false, showspikes: false };
  await Plotly.newPlot(brain, [
    { type: "mesh3d", x, y, z, i, j, k, color: "#c9ced6", opacity: 0.25, hoverinfo: "skip" },
    {
      type: "scatter3d", mode: "markers", x: along(0), y: along(1), z: along(2), hoverinfo: "text",
      text: located.map((channel) => inert(nameOf(channel))),
      marker: { color: colours.map((c) => c ?? "#9aa3ad"), size: colours.map((c) => (c ? 11 : 6)), opacity: 1, line: { width: 0 } },
    },
    { type: "scatter3d", mode: "markers", x: [], y: [], z: [], hoverinfo: "skip", marker: { symbol: "circle-open", size: 10, color: "#000" } },
  ], {
    margin: { t: 0, r: 0, b: 0, l: 0 },
    showlegend: false,
    scene: { xaxis: hidden, yaxis: hidden, zaxis: hidden, aspectmode: "data", uirevision: 1, camera: { eye: { x: -1.5, y: 0.05, z: 0.15 } } },
  }, CONFIG);
  // Plotly has no setting for this, and the surface would take every click meant for an electrode under it.
  const surface = brain._fullLayout.scene?._scene?.traces?.[brain._fullData[0].uid]?.mesh;
  if (surface) surface.drawPick = () => {};
  const channelAt = ({ points: [point] }) => (point.curveNumber === 1 ? located[point.pointNumber] : null);
  // Plotly sees a tap, but a click only if it draws a frame while the button is down and the mouse is still.
  let hovered = null;
  brain.on("plotly_click", (event) => choose(channelAt(event) ?? chosen));
  brain.on("plotly_hover", (event) => { hovered = channelAt(event); });
  brain.on("plotly_unhover", () => { hovered = null; });
  brain.addEventListener("mousedown", () => choose(hovered ?? chosen), true);
}

drawHeader();
filter.oninput = drawTable;
(brain ? drawBrain() : Promise.resolve()).finally(() => choose([...rows].sort(compare)[0].channel));
