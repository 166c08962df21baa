// A picture is a list of shapes, each an SVG element's tag and attributes. It can be painted on a canvas, which is
// quick for thousands of channels, or turned into SVG to be shown or saved.

const INK = "#1c2530";
const GREY = "#7d8792";
const FONT = "system-ui, Arial, sans-serif";
const ruler = document.createElement("canvas").getContext("2d");

const circle = (cx, cy, r, paint) => ({ tag: "circle", cx, cy, r, fill: "none", ...paint });
const path = (d, paint) => ({ tag: "path", d, fill: "none", ...paint });
const stroke = (colour, width = 1) => ({ stroke: colour, "stroke-width": width });

function label(x, y, text, anchor = "middle", { turn = 0, size = 12, fill = INK } = {}) {
  return { tag: "text", x, y, text, turn, fill, "text-anchor": anchor, "font-size": size };
}

function textWidth(text, size = 12) {
  ruler.font = `${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

// A key that wraps within `width`. Each entry is { text, draw(x, y) }, which gives its symbol.
function keyShapes(entries, top, width) {
  const shapes = [];
  let [x, y] = [2, top + 11];
  for (const { text, draw } of entries) {
    const needed = 36 + textWidth(text);
    if (x > 2 && x + needed > width) [x, y] = [2, y + 22];
    shapes.push(draw(x + 11, y), label(x + 25, y + 4, text, "start"));
    x += needed;
  }
  return { shapes, bottom: y + 13 };
}

function paint(context, shapes) {
  for (const shape of shapes) {
    if (shape.tag === "image") {
      context.drawImage(shape.canvas, shape.x, shape.y, shape.width, shape.height);
    } else if (shape.tag === "text") {
      context.save();
      context.translate(shape.x, shape.y);
      context.rotate((shape.turn * Math.PI) / 180);
      context.font = `${shape["font-size"]}px ${FONT}`;
      context.textAlign = shape["text-anchor"].replace("middle", "center");
      context.fillStyle = shape.fill;
      context.fillText(shape.text, 0, 0);
      context.restore();
    } else {
      const outline = new Path2D(shape.d);
      if (shape.tag === "circle") outline.arc(shape.cx, shape.cy, shape.r, 0, 2 * Math.PI);
      if (shape.fill !== "none") {
        context.fillStyle = shape.fill;
        context.fill(outline);
      }
      if (shape.stroke) {
        context.strokeStyle = shape.stroke;
        context.lineWidth = shape["stroke-width"];
        context.stroke(outline);
      }
    }
  }
}

function svgNode(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    node.setAttribute(name, typeof value === "number" ? Number(value.toFixed(2)) : value);
  }
  node.textContent = text;
  return node;
}

function svgOf({ shapes, width, height }) {
  const svg = svgNode("svg", { viewBox: `0 0 ${width} ${height}`, width, height, "font-family": FONT });
  for (const { tag, text, turn, canvas, title, ...attributes } of shapes) {
    if (turn) attributes.transform = `rotate(${turn} ${attributes.x} ${attributes.y})`;
    if (canvas) attributes.href = canvas.toDataURL();
    const node = svg.appendChild(svgNode(tag, attributes, text));
    if (title) node.append(svgNode("title", {}, title));
  }
  return svg;
}

function saveSvg(name, picture) {
  save(name, new XMLSerializer().serializeToString(svgOf(picture)));
}
