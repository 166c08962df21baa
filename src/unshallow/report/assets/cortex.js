// The template cortex, shaded on a plain canvas with a depth buffer, so that the page needs no WebGL.

// Unpacks a hemisphere, and gives each vertex the mean direction of its faces.
async function readSurface({ side, ...packed }) {
  const [tenths, faces, depth] = await Promise.all([packed.points, packed.faces, packed.depth].map(unpackIntegers));
  const points = Float32Array.from(tenths).map((value) => value / 10);
  const normals = new Float32Array(points.length);
  for (let face = 0; face < faces.length; face += 3) {
    const a = 3 * faces[face], b = 3 * faces[face + 1], c = 3 * faces[face + 2];
    for (let axis = 0; axis < 3; axis++) {
      const u = (axis + 1) % 3, v = (axis + 2) % 3;
      const cross = (points[b + u] - points[a + u]) * (points[c + v] - points[a + v])
        - (points[b + v] - points[a + v]) * (points[c + u] - points[a + u]);
      normals[a + axis] += cross;
      normals[b + axis] += cross;
      normals[c + axis] += cross;
    }
  }
  return { side, points, faces, depth, normals };
}

// Each vertex's pixel, nearness and grey, as seen in a pane.
function shadedVertices({ points, normals, depth }, pane, density) {
  const [x, y, near, grey] = [0, 0, 0, 0].map(() => new Float32Array(depth.length));
  for (let vertex = 0; vertex < depth.length; vertex++) {
    const at = 3 * vertex;
    const seen = pane.project([points[at], points[at + 1], points[at + 2]]);
    x[vertex] = seen[0] * density;
    y[vertex] = seen[1] * density;
    near[vertex] = seen[2];
    const normal = [normals[at], normals[at + 1], normals[at + 2]];
    const facing = Math.max(0, dot(normal, pane.towards) / Math.sqrt(dot(normal, normal)));
    grey[vertex] = 192 + 54 * facing - 0.38 * depth[vertex];
  }
  return { x, y, near, grey };
}

function fillTriangles(image, nearest, faces, { x, y, near, grey }) {
  const { width, height, data } = image;
  for (let face = 0; face < faces.length; face += 3) {
    const a = faces[face], b = faces[face + 1], c = faces[face + 2];
    const area = (x[b] - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (y[b] - y[a]);
    if (area >= 0) continue; // it faces away
    const left = Math.max(0, Math.ceil(Math.min(x[a], x[b], x[c])));
    const right = Math.min(width - 1, Math.max(x[a], x[b], x[c]));
    const top = Math.max(0, Math.ceil(Math.min(y[a], y[b], y[c])));
    const bottom = Math.min(height - 1, Math.max(y[a], y[b], y[c]));
    for (let row = top; row <= bottom; row++) {
      for (let column = left; column <= right; column++) {
        // The pixel's barycentric weights on the three corners.
        const onB = ((column - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (row - y[a])) / area;
        const onC = ((x[b] - x[a]) * (row - y[a]) - (column - x[a]) * (y[b] - y[a])) / area;
        const onA = 1 - onB - onC;
        if (onA < 0 || onB < 0 || onC < 0) continue;
        const pixel = row * width + column;
        const nearness = onA * near[a] + onB * near[b] + onC * near[c];
        if (nearness <= nearest[pixel]) continue;
        nearest[pixel] = nearness;
        data[4 * pixel] = data[4 * pixel + 1] = data[4 * pixel + 2] = onA * grey[a] + onB * grey[b] + onC * grey[c];
        data[4 * pixel + 3] = 255;
      }
    }
  }
}

function cortexShape(surfaces, panes, width, height) {
  const density = Math.min(2, Math.max(1.5, devicePixelRatio));
  const canvas = element("canvas", { width: Math.round(width * density), height: Math.round(height * density) });
  const image = new ImageData(canvas.width, canvas.height);
  const nearest = new Float32Array(canvas.width * canvas.height).fill(-Infinity);
  for (const pane of panes) {
    for (const surface of surfaces.filter(({ side }) => side * pane.side >= 0)) {
      fillTriangles(image, nearest, surface.faces, shadedVertices(surface, pane, density));
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return { tag: "image", x: 0, y: 0, width, height, canvas };
}
