// The band of processes: scrolling, searching, and choosing one by pointer or keyboard.

const ROW_HEIGHT = matchMedia("(pointer: coarse)").matches ? 26 : 18;
/** In pixels. More rows than fit are scrolled on the screen, and squeezed on paper. */
const MOST_SCREEN_HEIGHT = clamp(Math.round(innerHeight / 2), 144, 432);
const MOST_PAPER_HEIGHT = 320;
/** How many pixels the pointer may miss a bar by. */
const REACH = { mouse: 3, pen: 6, touch: 14 };

/** @implements {Band} */
class ProcessBand {
  table = new ProcessTable(chart.processes[0]);
  /** @type {?number} The process whose details are shown below the band. */
  chosen = null;
  /** @type {number[]} What the search found, and `Scene.matches` for it. */
  found = [];
  /** @type {?Uint8Array} */
  matches = null;
  /** The place in `found` that "Next" goes to. */
  nextFound = 0;
  rowHeight = ROW_HEIGHT;
  height = 0;

  constructor() {
    const lanes = byId("lanes");
    byId("processes").hidden = false;
    this.offerTracks();
    this.search();
    followPointer(byId("bars"), {
      hover: (at, event) => this.hover(at, event),
      tap: (at, event) => this.choose(this.processUnder(at, event)),
    });
    lanes.addEventListener("scroll", () => this.draw(), { passive: true });
    lanes.addEventListener("focus", () => {
      if (this.chosen === null && lanes.matches(":focus-visible")) this.goTo(this.firstInView());
    });
    onKey(lanes, key => this.press(key));
    byId("search").oninput = () => {
      this.search();
      this.draw();
    };
    onKey(byId("search"), key => {
      if (key === "Enter") this.goToNextFound();
      return key === "Enter";
    });
    byId("next-match").onclick = () => this.goToNextFound();
  }

  offerTracks() {
    const select = byId("process-track");
    select.hidden = alone;
    select.append(...chart.processes.map(columns => element("option", {}, columns.label)));
    select.onchange = () => this.showTrack(select.selectedIndex);
  }

  /** @param {number} place In `chart.processes`. */
  showTrack(place) {
    byId("process-track").selectedIndex = place;
    this.table = new ProcessTable(chart.processes[place]);
    this.search();
    this.build();
    this.choose(null);
  }

  build() {
    const rows = this.table.rows;
    this.rowHeight = view.printing ? Math.min(ROW_HEIGHT, MOST_PAPER_HEIGHT / rows) : ROW_HEIGHT;
    this.height = view.printing ? rows * this.rowHeight : Math.min(rows * this.rowHeight, MOST_SCREEN_HEIGHT);
    // The canvas sticks to the top of an element as tall as all rows, which gives a native scroll bar.
    byId("lanes").style.height = `${this.height}px`;
    byId("all-rows").style.height = `${rows * this.rowHeight}px`;
    byId("bars").style.width = `${plotWidth()}px`;
    byId("bars").style.height = `${this.height}px`;
  }

  draw() {
    const { table, height, rowHeight, matches, chosen } = this;
    const top = view.printing ? 0 : byId("lanes").scrollTop;
    drawProcesses(byId("bars"), { table, top, height, rowHeight, matches, chosen });
  }

  /** @param {number} at @param {PointerEvent} event @returns {?number} */
  processUnder(at, event) {
    const row = Math.floor((event.clientY - byId("all-rows").getBoundingClientRect().top) / this.rowHeight);
    if (row < 0 || row >= this.table.rows) return null;
    const nearest = this.table.nearest(row, at);
    const pixelsAway = this.table.distance(nearest, at) / viewLength() * plotWidth();
    return pixelsAway <= (REACH[event.pointerType] ?? REACH.mouse) ? nearest : null;
  }

  /** @param {number} at @param {PointerEvent} event */
  hover(at, event) {
    const i = this.processUnder(at, event);
    if (i === null) hideTip();
    else showTip(this.table.describe(i), at, event.clientY);
  }

  /** Outlines a process, and shows its details where they can be copied. @param {?number} i */
  choose(i) {
    this.chosen = i;
    byId("chosen").replaceChildren(...(i === null ? [] : this.table.describe(i)));
    this.draw();
  }

  /** Chooses a process, and scrolls and pans to it. @param {number} i */
  goTo(i) {
    const { table, rowHeight } = this;
    const lanes = byId("lanes");
    const y = table.rowOf(i) * rowHeight;
    lanes.scrollTop = clamp(lanes.scrollTop, y + rowHeight - this.height, y);
    if (table.end[i] <= view.from || table.start[i] >= view.to) reveal((table.start[i] + table.end[i]) / 2);
    this.choose(i);
    // The details are below the rows. If the window cannot hold both, the process's row wins.
    byId("chosen").scrollIntoView({ block: "nearest" });
    scrollBy(0, Math.min(0, byId("all-rows").getBoundingClientRect().top + y));
  }

  /** Goes to a process that may be anywhere, and zooms in if it is too brief to see. @param {number} i */
  jumpTo(i) {
    const { start, end } = this.table;
    const width = xOf(end[i]) - xOf(start[i]);
    if (width < LEAST_LABEL_WIDTH || width > plotWidth()) this.zoomTo(i, width < LEAST_LABEL_WIDTH ? 0.15 : 0.8);
    byId("lanes").scrollTop = this.table.rowOf(i) * this.rowHeight - this.height / 2;
    byId("processes").scrollIntoView({ block: "nearest" });
    this.goTo(i);
  }

  /** Goes to the process that a table's row stands for. @param {number} track @param {number} pid @param {number} start */
  jumpToCommand(track, pid, start) {
    const place = chart.processes.findIndex(columns => columns.track === track);
    if (place < 0) return;
    if (this.table.columns.track !== track) this.showTrack(place);
    const i = this.table.find(pid, start);
    if (i === null) return;
    this.jumpTo(i);
    byId("lanes").focus({ preventScroll: true });
  }

  /** Makes a process take up a share of the plot's width. @param {number} i @param {number} share */
  zoomTo(i, share) {
    zoomTo(Math.max(0, this.table.start[i]), this.table.end[i], share);
  }

  firstInView() {
    const row = Math.min(this.table.rows - 1, Math.ceil(byId("lanes").scrollTop / this.rowHeight));
    return this.table.nearest(row, view.from);
  }

  /** Returns whether the key has a meaning here. @param {string} key */
  press(key) {
    const { table } = this;
    const i = this.chosen ?? this.firstInView();
    const row = table.rowOf(i);
    const [low, high] = table.placesIn(row);
    const middle = (clamp(table.start[i], view.from, view.to) + clamp(table.end[i], view.from, view.to)) / 2;
    const rowsAway = count => table.nearest(clamp(row + count, 0, table.rows - 1), middle);
    const page = Math.floor(this.height / this.rowHeight);
    switch (key) {
      case "ArrowLeft": this.goTo(Math.max(low, i - 1)); break;
      case "ArrowRight": this.goTo(Math.min(high - 1, i + 1)); break;
      case "Home": this.goTo(low); break;
      case "End": this.goTo(high - 1); break;
      case "ArrowUp": this.goTo(rowsAway(-1)); break;
      case "ArrowDown": this.goTo(rowsAway(1)); break;
      case "PageUp": this.goTo(rowsAway(-page)); break;
      case "PageDown": this.goTo(rowsAway(page)); break;
      case "p": case "P": this.goTo(table.columns.parent[i] ?? i); break;
      case "Enter": this.zoomTo(i, 0.8); break;
      case "Escape": this.choose(null); break;
      default: return zoomByKey(key, middle);
    }
    return true;
  }

  search() {
    const { table } = this;
    const query = byId("search").value.trim();
    this.found = [];
    this.matches = null;
    this.nextFound = 0;
    if (query !== "") {
      this.found = table.search(query);
      this.matches = new Uint8Array(table.count);
      for (const i of this.found) this.matches[i] = 1;
    }
    this.tellFound("");
    setUsable("next-match", this.found.length > 0);
  }

  /** @param {string} ending */
  tellFound(ending) {
    const { table, found } = this;
    let text = `${formatCount(table.count)} in all`;
    if (found.length > 0) text = `${formatCount(found.length)} found, with ${table.cpuTime(found)} of CPU${ending}`;
    else if (this.matches !== null) text = "None found";
    byId("found").textContent = text;
  }

  goToNextFound() {
    if (this.found.length === 0) return;
    const i = this.found[this.nextFound];
    this.tellFound(`. This is number ${formatCount(this.nextFound + 1)} by CPU time`);
    this.nextFound = (this.nextFound + 1) % this.found.length;
    this.jumpTo(i);
  }
}

