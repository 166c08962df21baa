// Making elements, unpacking what the page holds, and saving files. Names are only ever set as text.

const byId = (id) => document.getElementById(id);
const thousands = (count) => count.toLocaleString("en");

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

function unpack(packed) {
  return new Response(new Blob([bytesOf(packed)]).stream().pipeThrough(new DecompressionStream("gzip")));
}

async function unpackIntegers(packed) {
  return new Int16Array(await unpack(packed).arrayBuffer());
}

// As in the files, an apostrophe goes before text that a spreadsheet would run as a formula.
const FORMULA = /^'*[=+\-@\t\r]/;

function parseTsv(text) {
  if (!text.includes('"')) return text.split(/\r?\n/).slice(0, -1).map((line) => line.split("\t"));
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(/(?:"((?:[^"]|"")*)"|([^\t\n]*?))(\t|\r?\n)/gy)) {
    rows.at(-1).push(plain ?? quoted.replaceAll('""', '"'));
    if (end !== "\t") rows.push([]);
  }
  return rows.slice(0, -1);
}

function tsvOf(rows) {
  const inert = (cell) => (FORMULA.test(cell) ? `'${cell}` : cell);
  const quoted = (cell) => (/["\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  return rows.map((row) => `${row.map(inert).map(quoted).join("\t")}\n`).join("");
}

function save(name, content) {
  const type = name.endsWith(".svg") ? "image/svg+xml" : "text/tab-separated-values";
  const href = URL.createObjectURL(new Blob([content], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
