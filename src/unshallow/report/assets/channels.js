// The channels' values. The table has a row for each channel and level, in that order.

const FINDINGS = { none: 0, responsive: 1, found: 2 };
const milliseconds = (seconds) => `${thousands(Math.round(1000 * seconds) + 0)} ms`;

class Channels {
  static async read(explorer) {
    const [columns, ...curves] = await Promise.all([readTable(explorer.table), ...explorer.curves.map(({ values }) => unpackIntegers(values))]);
    return Object.assign(new Channels(), { explorer, columns, curves, levels: explorer.levels, count: explorer.points.length });
  }

  rowOf(channel, level) {
    return channel * this.levels.length + level;
  }

  channelOf(row) {
    return Math.floor(row / this.levels.length);
  }

  levelOf(row) {
    return this.levels[row % this.levels.length];
  }

  rowsOf(channel) {
    return this.levels.map((_, level) => this.rowOf(channel, level));
  }

  value(name, row) {
    return this.columns.get(name)?.values[row] ?? null;
  }

  curve(kind, row, lag) {
    const stored = this.curves[kind][row * this.explorer.lags.length + lag];
    return stored === this.explorer.no_value ? null : stored / this.explorer.curve_unit;
  }

  name(channel) {
    const [person, name, region] = ["participant", "channel", "region"].map((column) => this.value(column, this.rowOf(channel, 0)));
    return [person, name, region !== name && region].filter(Boolean).join(" · ");
  }

  // "Found" is by the level's decisive test: unique where that was tested, and else responsive.
  finding(row) {
    if (this.value(this.explorer.tests[this.levelOf(row)], row)) return FINDINGS.found;
    return this.value("responsive", row) ? FINDINGS.responsive : FINDINGS.none;
  }

  // The row that stands for a channel among all levels: a finding first, then the largest gain, z or r.
  // The full embedding mixes the levels, so it never leads.
  leadingRow(channel) {
    this.leading ??= [];
    if (this.leading[channel] === undefined) {
      const rows = this.rowsOf(channel).filter((row) => this.levelOf(row) !== "full" || this.levels.length === 1);
      const size = (row) => (this.value("unique", row) ? this.value("unique_gain", row) : this.value(this.finding(row) ? "z_score" : "peak_r", row));
      this.leading[channel] = rows.sort((a, b) => this.finding(b) - this.finding(a) || size(b) - size(a))[0];
    }
    return this.leading[channel];
  }

  // At first, the channel with a finding whose r is highest.
  get chosen() {
    const stored = state.get("chosen");
    if (stored !== null) return stored;
    const merit = (channel) => 2 * this.finding(this.leadingRow(channel)) + this.value("peak_r", this.leadingRow(channel));
    return (this.strongest ??= this.explorer.points.reduce((best, _, channel) => (merit(channel) > merit(best) ? channel : best), 0));
  }
}
