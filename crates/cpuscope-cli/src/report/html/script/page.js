// The page's data, and making elements. Names reach the page only as text nodes, never as markup.

const byId = (/** @type {string} */ id) => document.getElementById(id);

/** As `Data` in html/mod.rs. */
const chart = JSON.parse(byId("data").textContent);
// A column leaves out the repeats of its last entry, as `without_last_repeats` in chart/series.rs explains.
for (const series of chart.series) {
  const { readings, complete, limit, memory_estimated, holders, idle, states_complete } = series;
  for (const column of [readings, complete, limit, memory_estimated, holders, idle, states_complete]) {
    while (column.length < series.start.length) column.push(column.at(-1));
  }
}
/** One series is drawn as a stack of layers, and several as lines. */
const alone = chart.series.length === 1;

const FONT = "12px system-ui, sans-serif";

const themeColor = (/** @type {string} */ name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** A moment as the time axis names it: by the clock, or since the start. @param {number} at @param {number} precision */
function timeText(at, precision) {
  return chart.is_on_clock ? formatClock(chart.origin_s + at, precision) : formatTime(at, precision, chart.span_s);
}

/** @param {string} tag @param {object} properties @param {...(Node|string)} children */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} color */
function swatch(color) {
  const made = element("i", { className: "swatch" });
  made.style.background = color;
  return made;
}

/** The `disabled` property would take the keyboard's focus away. @param {string} id @param {boolean} usable */
function setUsable(id, usable) {
  byId(id).ariaDisabled = String(!usable);
}

/** Calls `act` with each key pressed in `target`. It returns whether it used the key.
 * @param {HTMLElement} target @param {(key: string) => boolean} act */
function onKey(target, act) {
  target.addEventListener("keydown", event => {
    // Those are the browser's own shortcuts.
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (act(event.key)) event.preventDefault();
  });
}

