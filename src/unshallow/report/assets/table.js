// A table with pages, a filter for each column and a stable sort. Its header is built once, so focus stays put.

const PAGE_ROWS = 20;
const MOST_OPTIONS = 100; // a column with more values is filtered by typing
const NOT_TESTED = "not tested";
const collator = new Intl.Collator("en", { numeric: true });

const PARSERS = {
  text: (cell) => (cell[0] === "'" && FORMULA.test(cell) ? cell.slice(1) : cell),
  number: (cell) => (cell === "n/a" ? null : Number(cell.replace("inf", "Infinity"))),
  flag: (cell) => (cell === "n/a" ? null : cell === "True"),
};

// Gives the columns by name, each with its `values`. A value that was not tested is null.
async function readTable(described) {
  const cells = parseTsv(await unpack(described.tsv).text()).slice(1);
  const columns = new Map(described.columns.map((column, at) => {
    return [column.name, { ...column, values: cells.map((row) => PARSERS[column.kind](row[at])) }];
  }));
  for (const column of columns.values()) {
    const tests = columns.get(column.tested_by)?.values;
    column.untested = (row) => tests !== undefined && (tests[row] === null || tests[row] === false);
    if (tests) column.values = column.values.map((value, row) => (column.untested(row) ? null : value));
  }
  return columns;
}

function numberText(value) {
  if (Number.isInteger(value) || Math.abs(value) >= 10) return thousands(Number(value.toFixed(2)) + 0);
  return Math.abs(value) < 1e-4 ? value.toExponential(1) : String(Number(value.toPrecision(3)));
}

function cellText(column, row) {
  const value = column.values[row];
  if (value === null) return column.untested(row) ? NOT_TESTED : "";
  if (column.kind === "flag") return value ? "yes" : "no";
  return column.kind === "number" ? numberText(value) : value;
}

function cellOf(column, row) {
  return element("td", { class: `${column.kind} ${column.untested(row) ? "untested" : ""}` }, cellText(column, row));
}

// From text such as "<0.05" or ">=0.1 <0.3", a test of a number; null if it cannot be read.
function numberTest(text) {
  const tests = [];
  for (const part of text.trim().replaceAll("−", "-").replace(/([<>=])\s+/g, "$1").split(/\s+/)) {
    const [, sign = "=", digits] = part.match(/^([<>]=?|=)?(.*)$/);
    const bound = digits ? Number(digits) : NaN;
    if (Number.isNaN(bound)) return null;
    const shown = (value) => value === bound || numberText(value) === numberText(bound);
    const comparisons = { "<": (v) => v < bound, "<=": (v) => v <= bound, ">": (v) => v > bound, ">=": (v) => v >= bound };
    tests.push(comparisons[sign] ?? shown);
  }
  return (value) => value !== null && tests.every((test) => test(value));
}

class Table {
  #matching = [];

  // `usual` names the columns to show at first. `sort` lists [column, sign], the latest choice first.
  // `onChoose(row)` makes rows choosable, and `isChosen(row)` marks them.
  constructor(parent, described, columns, { usual = null, sort = [], onChoose = null, isChosen = null } = {}) {
    Object.assign(this, { parent, described, onChoose, isChosen, firstSort: sort });
    const hasContent = (column) => column.values.some((value, row) => (value ?? "") !== "" || column.untested(row));
    this.columns = [...columns.values()].filter((column) => column.name !== "simulated" && hasContent(column));
    this.usual = usual ?? this.columns.map((column) => column.name);
    this.long = described.rows > PAGE_ROWS || onChoose !== null;
    this.#build();
    const filters = this.columns.map((column) => this.key(`filter ${column.name}`));
    state.watch([...filters, this.key("sort")], () => this.#match());
    state.watch([...filters, ...["sort", "page", "all"].map((name) => this.key(name))], () => this.#draw());
  }

  key(name) {
    return `${this.described.name} ${name}`;
  }

  #filterText(column) {
    return state.get(this.key(`filter ${column.name}`)) ?? "";
  }

  get #sort() {
    return state.get(this.key("sort")) ?? this.firstSort;
  }

  #build() {
    for (const column of this.columns) {
      const button = element("button", column.meaning ? { title: column.meaning } : {}, column.heading);
      button.onclick = () => this.#sortBy(column);
      column.head = element("th", { scope: "col", class: column.kind }, button);
      column.filter = this.#filterOf(column);
      column.filterCell = element("td", {}, column.filter);
    }
    const head = element("thead", {}, element("tr", {}, ...this.columns.map((column) => column.head)));
    if (this.long) head.append(element("tr", { class: "filters" }, ...this.columns.map((column) => column.filterCell)));
    this.body = element("tbody");
    if (this.onChoose) this.#listenToRows();
    const table = element("table", { "aria-label": this.described.title }, head, this.body);
    this.parent.append(this.#controls(), element("div", { class: "wide" }, table));
    const explained = this.columns.filter((column) => column.meaning);
    const meanings = explained.flatMap((column) => [element("dt", {}, column.heading), element("dd", {}, column.meaning)]);
    const summary = element("summary", { class: "note" }, "What the columns mean");
    if (explained.length) this.parent.append(element("details", {}, summary, element("dl", {}, ...meanings)));
  }

  #controls() {
    const button = (label, action, attributes = {}) => Object.assign(element("button", attributes, label), { onclick: action });
    const controls = element("div", { class: "controls" });
    this.count = element("span", { class: "count", role: "status" });
    this.previous = button("Previous", () => this.#turn(-1));
    this.next = button("Next", () => this.#turn(1));
    const cleared = Object.fromEntries(this.columns.map((column) => [this.key(`filter ${column.name}`), null]));
    const clear = button("Clear filters", () => state.set({ ...cleared, [this.key("page")]: 0 }));
    if (this.long) controls.append(element("div", { class: "choices" }, this.previous, this.next), this.count, clear);
    this.everyColumn = element("input", { type: "checkbox", autocomplete: "off" });
    this.everyColumn.onchange = () => state.set({ [this.key("all")]: this.everyColumn.checked });
    if (this.columns.some((column) => !this.usual.includes(column.name))) {
      controls.append(element("label", {}, this.everyColumn, " All columns"));
    }
    const { name, tsv, rows, all_rows } = this.described;
    const file = rows < all_rows ? `${name}_in_part.tsv` : `${name}.tsv`;
    controls.append(button("Save TSV", async () => save(file, await unpack(tsv).arrayBuffer()), { class: "link" }));
    return controls;
  }

  #filterOf(column) {
    const label = { "aria-label": `Filter by ${column.heading}`, autocomplete: "off" };
    const texts = column.kind === "number" ? null : new Set(column.values.map((_, row) => cellText(column, row)));
    texts?.delete("");
    column.exact = texts !== null && (texts.size <= MOST_OPTIONS || column.name === "participant");
    let filter = element("input", { ...label, type: "search", size: 1, placeholder: texts ? "text" : "<, >" });
    if (column.exact) {
      const options = column.name === "level" ? [...texts] : [...texts].sort(collator.compare);
      filter = element("select", label, new Option("all", ""), ...options.map((text) => new Option(text, text)));
    }
    const key = this.key(`filter ${column.name}`);
    filter.oninput = () => state.set({ [key]: filter.value, [this.key("page")]: 0 }, column.exact ? null : key);
    return filter;
  }

  // Earlier sorts break ties, and then the order of the file.
  #sortBy(column) {
    const [latest, sign] = this.#sort[0] ?? [];
    const earlier = this.#sort.filter(([name]) => name !== column.name).slice(0, 2);
    state.set({ [this.key("sort")]: [[column.name, latest === column.name ? -sign : 1], ...earlier], [this.key("page")]: 0 });
  }

  #turn(step) {
    const page = (state.get(this.key("page")) ?? 0) + step;
    if (page < 0 || page * PAGE_ROWS >= this.#matching.length) return false;
    state.set({ [this.key("page")]: page }, this.key("page"));
    return true;
  }

  #test(column) {
    const text = this.#filterText(column);
    const test = column.kind === "number" && text.trim() ? numberTest(text) : undefined;
    column.filter.setAttribute("aria-invalid", test === null);
    if (column.filter.value !== text) column.filter.value = text;
    if (column.exact && text) return (row) => cellText(column, row) === text;
    if (!text.trim()) return null;
    if (column.kind === "number") return (row) => test !== null && test(column.values[row]);
    const wanted = text.trim().toLowerCase();
    return (row) => column.values[row].toLowerCase().includes(wanted);
  }

  #sortKeys(column) {
    if (column.kind !== "text") return column.values;
    const ranks = new Map([...new Set(column.values)].sort(collator.compare).map((text, rank) => [text, rank]));
    return (column.ranks ??= column.values.map((text) => (text === "" ? null : ranks.get(text))));
  }

  #match() {
    const tests = this.columns.map((column) => this.#test(column)).filter(Boolean);
    const sorts = this.#sort.flatMap(([name, sign]) => {
      const column = this.columns.find((each) => each.name === name);
      return column ? [{ keys: column.ranks ?? this.#sortKeys(column), sign }] : [];
    });
    const rows = Array.from({ length: this.described.rows }, (_, row) => row);
    this.#matching = rows.filter((row) => tests.every((test) => test(row))).sort((first, second) => {
      for (const { keys, sign } of sorts) {
        const [a, b] = [keys[first], keys[second]];
        if (a === b) continue;
        return a === null || b === null ? (a === null) - (b === null) : sign * (a - b); // empty cells go last
      }
      return 0;
    });
  }

  #draw() {
    this.everyColumn.checked = state.get(this.key("all")) ?? false;
    const [sorted, sign] = this.#sort[0] ?? [];
    for (const column of this.columns) {
      const shown = this.everyColumn.checked || this.usual.includes(column.name) || this.#filterText(column) !== "";
      column.head.hidden = column.filterCell.hidden = !shown;
      const direction = sign > 0 ? "ascending" : "descending";
      column.head.setAttribute("aria-sort", column.name === sorted ? direction : "none");
    }
    const columns = this.columns.filter((column) => !column.head.hidden);
    const total = this.#matching.length;
    const start = (state.get(this.key("page")) ?? 0) * PAGE_ROWS;
    const rows = this.#matching.slice(start, start + PAGE_ROWS);
    this.body.replaceChildren(...rows.map((row) => element("tr", { "data-row": row }, ...columns.map((column) => cellOf(column, row)))));
    const filtered = total < this.described.rows ? `, filtered from ${thousands(this.described.rows)}` : "";
    const span = `Rows ${thousands(start + 1)} to ${thousands(start + rows.length)} of ${thousands(total)}`;
    this.count.textContent = total ? span + filtered : "No row matches";
    this.previous.setAttribute("aria-disabled", start === 0);
    this.next.setAttribute("aria-disabled", start + PAGE_ROWS >= total);
    if (!this.onChoose) return;
    for (const line of this.body.rows) line.tabIndex = line.previousSibling ? -1 : 0;
    this.markChosen();
  }

  markChosen() {
    for (const line of this.body.rows) line.setAttribute("aria-current", this.isChosen(Number(line.dataset.row)));
  }

  // The rows are one stop for Tab. The arrows move between them and across pages, and Enter or Space chooses.
  #listenToRows() {
    this.body.onclick = ({ target }) => target.closest("tr") && this.onChoose(Number(target.closest("tr").dataset.row));
    this.body.addEventListener("focusin", ({ target }) => {
      for (const line of this.body.rows) line.tabIndex = line === target ? 0 : -1;
    });
    this.body.onkeydown = (event) => {
      const line = event.target;
      if (event.key === "Enter" || event.key === " ") line.click();
      else if (event.key === "ArrowDown") (line.nextSibling ?? (this.#turn(1) ? this.body.firstChild : line)).focus();
      else if (event.key === "ArrowUp") (line.previousSibling ?? (this.#turn(-1) ? this.body.lastChild : line)).focus();
      else return;
      event.preventDefault();
    };
  }
}
