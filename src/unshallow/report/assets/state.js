// What the reader has chosen. It lives in the browser's history, and every control and view is drawn from it,
// so that Back, Forward and a reload keep them in step.

class State {
  #values = State.#stored();
  #watchers = [];
  #gesture = null;

  constructor() {
    addEventListener("popstate", () => {
      this.#gesture = null;
      // A link within the page makes an entry without a state, and changes no choice.
      if (history.state === null && location.hash) history.replaceState(this.#values, "");
      this.#values = State.#stored();
      this.#notify();
    });
    history.replaceState(this.#values, "");
  }

  // A reload after a new run must not apply the choices that were made among the last run's channels.
  static #stored() {
    const { digest } = byId("data").dataset;
    return history.state?.digest === digest ? history.state : { digest };
  }

  get(name) {
    return this.#values[name] ?? null;
  }

  // Changes in a row with the same `gesture`, such as typing in one box, are one step for Back.
  set(changes, gesture = null) {
    const before = JSON.stringify(this.#values);
    this.#values = { ...this.#values, ...changes };
    if (JSON.stringify(this.#values) === before) return;
    this.#notify();
    const continues = gesture !== null && gesture === this.#gesture;
    this.#gesture = gesture;
    history[continues ? "replaceState" : "pushState"](this.#values, "");
  }

  // Calls `draw` now, and whenever one of these values changes.
  watch(names, draw) {
    this.#watchers.push({ names, draw, seen: null });
    this.#notify();
  }

  #notify() {
    for (const watcher of this.#watchers) {
      const now = JSON.stringify(watcher.names.map((name) => this.get(name)));
      if (now === watcher.seen) continue;
      watcher.seen = now;
      watcher.draw();
    }
  }
}

const state = new State();

// A row of buttons for one value of the state. Each option is [value, ...label], and the first is the default.
function addChoices(parent, name, options, alsoSet = {}) {
  const buttons = options.map(([value, ...label]) => {
    const button = element("button", {}, ...label);
    button.onclick = () => state.set({ [name]: value, ...alsoSet });
    return button;
  });
  parent.append(...buttons);
  state.watch([name], () => {
    const current = state.get(name) ?? options[0][0];
    buttons.forEach((button, at) => button.setAttribute("aria-pressed", options[at][0] === current));
  });
}
