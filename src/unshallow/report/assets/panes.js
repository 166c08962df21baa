// The background of the map for each layout: { height, shapes, panes }. A pane's `project` takes a channel's point
// to pixels, and its `side` is the sign of x that it shows, or 0 for all.

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

const VIEWPOINTS = {
  left: { name: "Left hemisphere", azimuth: Math.PI, elevation: 0, side: -1 },
  right: { name: "Right hemisphere", azimuth: 0, elevation: 0, side: 1 },
  above: { name: "Both hemispheres", azimuth: -Math.PI / 2, elevation: Math.PI / 2, side: 0 },
};
const DIRECTIONS = { front: [0, 1, 0], back: [0, -1, 0], left: [-1, 0, 0], right: [1, 0, 0] };
const REACH = 93; // millimetres from the centre, within which the cortex lies

function paneOf(viewpoint, turn, centre, middle, scale) {
  const [azimuth, elevation] = [viewpoint.azimuth + turn[0], viewpoint.elevation + turn[1]];
  const [sinA, cosA, sinE, cosE] = [Math.sin(azimuth), Math.cos(azimuth), Math.sin(elevation), Math.cos(elevation)];
  const right = [-sinA, cosA, 0];
  const up = [-cosA * sinE, -sinA * sinE, cosE];
  const towards = [cosA * cosE, sinA * cosE, sinE];
  const pivot = [centre[0] + 30 * viewpoint.side, centre[1], centre[2]];
  const project = (point) => {
    const offset = [point[0] - pivot[0], point[1] - pivot[1], point[2] - pivot[2]];
    return [middle[0] + scale * dot(offset, right), middle[1] - scale * dot(offset, up), dot(offset, towards)];
  };
  return { side: viewpoint.side, right, up, towards, project };
}

function solidBackground(explorer, surfaces, view, turn, width) {
  let viewpoints = view === "both" ? [VIEWPOINTS.left, VIEWPOINTS.right] : [VIEWPOINTS[view]];
  // Outside MNI space the midline is unknown, so no channel is given to a hemisphere.
  if (explorer.layout === "space") viewpoints = [{ ...viewpoints[0], side: 0, name: "All channels" }];
  const stacked = viewpoints.length > 1 && width < 520;
  const paneWidth = stacked ? width : width / viewpoints.length;
  const paneHeight = Math.min(400, Math.round(paneWidth * (stacked ? 0.62 : 0.95)));
  const halfHeight = view === "above" ? REACH : 72;
  const scale = Math.min(paneWidth / 2 / REACH, (paneHeight / 2 - 20) / halfHeight);
  const shapes = [];
  const panes = viewpoints.map((viewpoint, at) => {
    const middle = stacked ? [width / 2, paneHeight * (at + 0.5)] : [paneWidth * (at + 0.5), paneHeight / 2];
    const pane = paneOf(viewpoint, turn, explorer.centre, middle, scale);
    const [across, foot] = [scale * REACH, middle[1] + scale * halfHeight + 14];
    const pointing = (sign) => Object.keys(DIRECTIONS).find((name) => sign * dot(DIRECTIONS[name], pane.right) > 0.7);
    shapes.push(
      label(middle[0], foot, viewpoint.name),
      label(middle[0] - across + 8, foot, `← ${pointing(-1)}`, "start", { size: 11, fill: "#4d5865" }),
      label(middle[0] + across - 8, foot, `${pointing(1)} →`, "end", { size: 11, fill: "#4d5865" }),
    );
    return pane;
  });
  const height = stacked ? 2 * paneHeight : paneHeight;
  if (surfaces.length) shapes.unshift(cortexShape(surfaces, panes, width, height));
  return { height, shapes, panes, zoom: Math.sqrt(scale / 1.8) };
}

function scalpBackground(width) {
  const radius = Math.min(160, width / 2 - 40);
  const [x, y, rim] = [width / 2, radius + 42, radius + 10];
  const shapes = [
    circle(x, y, rim, stroke(GREY, 1.5)),
    path(`M${x - 16} ${y - rim + 1} l16 -22 l16 22`, stroke(GREY, 1.5)),
    label(x - rim - 6, y + 4, "L", "end"),
    label(x + rim + 6, y + 4, "R", "start"),
  ];
  const project = (point) => [x + radius * point[0], y - radius * point[1]];
  return { height: y + rim + 12, shapes, panes: [{ side: 0, project }], zoom: 1.2 };
}

function gridBackground(explorer, width) {
  const extent = (axis) => 1 + explorer.points.reduce((most, point) => Math.max(most, point[axis]), 0);
  const short = (text) => (text.length > 22 ? `${text.slice(0, 21)}…` : text);
  const widest = (labels) => Math.max(0, ...Object.values(labels).map((text) => textWidth(short(text))));
  const left = widest(explorer.row_labels) + 12;
  const across = Math.min(120, (width - left - 10) / extent(0));
  const down = Math.min(34, 520 / extent(1));
  const upright = widest(explorer.column_labels) > across - 6;
  const top = upright ? widest(explorer.column_labels) + 12 : 24;
  const project = ([column, row]) => [left + across * (column + 0.5), top + down * (row + 0.5)];
  const shapes = [];
  for (const [column, text] of Object.entries(explorer.column_labels)) {
    const [x] = project([Number(column), 0]);
    shapes.push(upright ? label(x + 4, top - 6, short(text), "start", { turn: -90 }) : label(x, top - 8, short(text)));
  }
  for (const [row, text] of Object.entries(explorer.row_labels)) {
    shapes.push(label(left - 8, project([0, Number(row)])[1] + 4, short(text), "end"));
  }
  return { height: top + down * extent(1) + 10, shapes, panes: [{ side: 0, project }], room: Math.min(across, down) / 2 };
}
