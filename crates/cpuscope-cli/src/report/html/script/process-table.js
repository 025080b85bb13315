// Finding and describing processes. A process is known by its place in the table's columns.

/** The first place from `low` to `high` where `test` holds, given that it then holds for the rest.
 * @param {number} low @param {number} high @param {(place: number) => boolean} test */
function firstWhere(low, high, test) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

class ProcessTable {
  /** @param {object} columns As `ProcessTable` in html/processes.rs. */
  constructor(columns) {
    this.columns = columns;
    this.count = columns.pid.length;
    this.rows = columns.row_starts.length - 1;
    /** In seconds. */
    this.start = Float64Array.from(columns.start, start => start / 1e6);
    this.end = Float64Array.from(columns.length, (length, i) => (length === null ? columns.end : columns.start[i] + length) / 1e6);
  }

  /** @param {number} i */
  name(i) {
    return this.columns.names[this.columns.name[i]];
  }

  /** @param {number} i */
  rowOf(i) {
    return firstWhere(0, this.rows, row => this.columns.row_starts[row + 1] > i);
  }

  /** The place of a row's first process, and the place after its last. @param {number} row */
  placesIn(row) {
    return [this.columns.row_starts[row], this.columns.row_starts[row + 1]];
  }

  /** The process of a row that is closest to a moment. No row is empty. @param {number} row @param {number} at */
  nearest(row, at) {
    const [low, high] = this.placesIn(row);
    const after = firstWhere(low, high - 1, i => this.end[i] >= at);
    const before = Math.max(low, after - 1);
    return this.distance(before, at) < this.distance(after, at) ? before : after;
  }

  /** The process with this PID that started nearest to a moment. @param {number} pid @param {number} at @returns {?number} */
  find(pid, at) {
    let best = null;
    for (let i = 0; i < this.count; i++) {
      if (this.columns.pid[i] !== pid) continue;
      if (best === null || Math.abs(this.start[i] - at) < Math.abs(this.start[best] - at)) best = i;
    }
    return best;
  }

  /** Seconds from a process's life to a moment. @param {number} i @param {number} at */
  distance(i, at) {
    return Math.max(0, this.start[i] - at, at - this.end[i]);
  }

  /** The share of its recorded life for which it used a CPU, at most 1. @param {number} i */
  busyness(i) {
    const life = this.end[i] - Math.max(0, this.start[i]);
    return life > 0 ? Math.min(1, this.columns.own[i] / 1e6 / life) : 0;
  }

  /** The name, and the argument that best tells it from others, as in "cc1 parser.c". @param {number} i */
  label(i) {
    const { words, command, telling } = this.columns;
    if (telling[i] === 0) return this.name(i);
    const word = words[command[i][telling[i]]];
    const isPath = !/['"]/.test(word);
    return `${this.name(i)} ${isPath ? word.split(/[\\/]/).findLast(Boolean) ?? "/" : word}`;
  }

  /**
   * The processes that have each word of the query as their PID, or in their name or an argument.
   * @param {string} query
   * @returns {number[]} The one that used the most CPU time comes first.
   */
  search(query) {
    const { names, words, name, command, pid, own } = this.columns;
    this.lowercase ??= words.map(word => word.toLowerCase());
    let found = Array.from(pid.keys());
    for (const term of query.toLowerCase().split(/\s+/).filter(Boolean)) {
      const hasTerm = this.lowercase.map(word => word.includes(term));
      const nameHasTerm = names.map(it => it.toLowerCase().includes(term));
      const asPid = /^\d+$/.test(term) ? Number(term) : null;
      found = found.filter(i => nameHasTerm[name[i]] || pid[i] === asPid || command[i]?.some(word => hasTerm[word]));
    }
    return found.sort((a, b) => own[b] - own[a]);
  }

  /** The CPU time of some processes together. It has a mark if any of them has. @param {number[]} places */
  cpuTime(places) {
    const { own, estimated, own_complete } = this.columns;
    const seconds = places.reduce((sum, i) => sum + own[i], 0) / 1e6;
    return formatDuration(seconds, places.every(i => own_complete[i]), places.some(i => estimated[i] > 0));
  }

  /** The lines of a process's details. @param {number} i */
  describe(i) {
    const { words, colors, color, pid, parent, outside_parent_pid, replaced, command, length, estimated, peak_kib, peak_complete } = this.columns;
    const life = this.end[i] - this.start[i];
    const precision = clamp(life / 10, 1e-5, 0.1);
    const outlived = length[i] === null;
    const from = this.start[i] < 0 ? "before the recording" : timeText(this.start[i], precision);
    const to = outlived ? "after the recording" : timeText(Math.max(0, this.end[i]), precision);

    const lines = [detail("strong", [swatch(colors[color[i]]), this.name(i)], `PID ${pid[i]}`)];
    const typed = command[i] === null ? "(its arguments could not be read)" : command[i].map(word => words[word]).join(" ");
    lines.push(element("div", { className: "command" }, typed));
    lines.push(detail("", ["CPU time"], this.cpuTime([i])));
    if (estimated[i] > 0) lines.push(detail("member", ["of which estimated"], formatDuration(estimated[i] / 1e6)));
    lines.push(detail("", ["wall time"], (outlived ? "over " : "") + formatDuration(life)));
    if (peak_kib[i] !== null) lines.push(detail("", ["peak RSS"], formatMemory(peak_kib[i], peak_complete[i])));
    lines.push(detail("muted", ["ran from"], `${from} to ${to}`));
    if (i in replaced) lines.push(detail("muted", ["before exec"], this.name(replaced[i])));
    if (parent[i] !== null) lines.push(detail("muted", ["parent"], `${this.name(parent[i])} [${pid[parent[i]]}]`));
    else if (i in outside_parent_pid) lines.push(detail("muted", ["parent"], `PID ${outside_parent_pid[i]}`));
    return lines;
  }
}

