// The time axis that all bands share, and zooming it.

/**
 * A strip of the graph, such as CPU use or the processes. To add one, give it an element in
 * chart.html and list it in main.js. Its plot must lie between the two margins below.
 * @typedef {object} Band
 * @property {() => void} build Starts afresh, after a change of size, theme or layers.
 * @property {() => void} draw Shows the time from `view.from` to `view.to`.
 */

/** Pixels on each side of every band's plot. The style sheet depends on them. */
const LEFT_MARGIN = 88;
const RIGHT_MARGIN = 24;
const PIXELS_PER_STEP = 2;

const view = {
  from: 0,
  to: chart.span_s,
  /** The width of a band, with its margins. */
  width: 0,
  printing: false,
  stack: chart.series[0].stacks[0],
  /** Layers and series switched off in the legend. */
  hidden: new Set(),
  /** @type {Step[][]} For each series. */
  steps: [],
  /** @type {Band[]} */
  bands: [],
};

/** @returns {Layer[]} */
const layers = () => view.stack?.layers ?? [];
const shownSeries = () => chart.series.map((series, index) => ({ series, index })).filter(s => !view.hidden.has(s.series));
const viewLength = () => view.to - view.from;
const plotWidth = () => Math.max(100, view.width - LEFT_MARGIN - RIGHT_MARGIN);
/** Pixels from the left of the plot. */
const xOf = (/** @type {number} */ at) => (at - view.from) / viewLength() * plotWidth();
const timeAt = (/** @type {number} */ x) => view.from + x / plotWidth() * viewLength();

/** Zooming stops where there is no more to see: at two readings, or at a millisecond of processes. */
const shortestView = (() => {
  const lengths = chart.series.flatMap(series => series.measured).sort((a, b) => a - b);
  // The shortest of all is often the last reading, which was cut short.
  const reading = lengths[1] ?? chart.span_s;
  const shortest = chart.processes.length > 0 ? 0.001 : 2 * reading;
  return clamp(shortest, chart.span_s / 1e8, chart.span_s);
})();

/** Draws the stretch between two times, moved inside the recording. @param {number} from @param {number} to */
function show(from, to) {
  const length = clamp(to - from, shortestView, chart.span_s);
  view.from = clamp((from + to - length) / 2, 0, chart.span_s - length);
  view.to = view.from + length;
  const stepWidth = length * PIXELS_PER_STEP / plotWidth();
  view.steps = chart.series.map(series => stepsInView(series, layers(), view.from, view.to, stepWidth));
  for (const band of view.bands) band.draw();

  const whole = length >= chart.span_s * 0.9999;
  let range = whole
    ? "Drag across the graph to zoom in"
    : `Showing ${timeText(view.from, length / 100)} to ${timeText(view.to, length / 100)}`;
  if (chart.is_on_clock) range += whole ? ". Times are in UTC" : " UTC";
  // A screen reader would read it out again even if it were the same.
  if (byId("range").textContent !== range) byId("range").textContent = range;
  setUsable("reset", !whole || view.hidden.size > 0);
  setUsable("zoom-out", !whole);
  setUsable("zoom-in", length > shortestView * 1.0001);
  setUsable("earlier", view.from > 0);
  setUsable("later", view.to < chart.span_s - length / 1e6);
}

function rebuild() {
  for (const band of view.bands) band.build();
  show(view.from, view.to);
}

/** Moves by a share of the view's length. @param {number} share */
function pan(share) {
  show(view.from + share * viewLength(), view.to + share * viewLength());
}

/** Multiplies the view's length, keeping one moment in its place. @param {number} factor @param {number} around */
function zoom(factor, around = (view.from + view.to) / 2) {
  const allowed = Math.max(factor, shortestView / viewLength());
  show(around - (around - view.from) * allowed, around + (view.to - around) * allowed);
}

/** Pans to a moment, unless it is in view. @param {number} at */
function reveal(at) {
  if (at < view.from || at > view.to) show(at - viewLength() / 2, at + viewLength() / 2);
}

/** Makes a stretch of time take up a share of the plot's width. @param {number} from @param {number} to @param {number} share */
function zoomTo(from, to, share) {
  const margin = (to - from) * (1 / share - 1) / 2;
  show(from - margin, to + margin);
}

/** The keys that zoom in every band. Returns whether `key` is one. @param {string} key @param {number} [around] */
function zoomByKey(key, around) {
  if (key === "+" || key === "=") zoom(0.5, around);
  else if (key === "-") zoom(2, around);
  else if (key === "0") show(0, chart.span_s);
  else return false;
  return true;
}

