// The graph and its controls. Names reach the page only as text nodes, never as markup.

const byId = (/** @type {string} */ id) => document.getElementById(id);
const chart = JSON.parse(byId("data").textContent);
const alone = chart.series.length === 1;
const hasMemory = chart.series.some(series => series.rss_kib.some(kib => kib !== null));
const shortestStep = chart.series.flatMap(series => series.measured).sort((a, b) => a - b).at(1) ?? chart.span_s;

const PIXELS_PER_STEP = 2;
const FONT = "12px system-ui, sans-serif";
const TIME_STEPS = [
  0.0001, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800,
  ...[1, 2, 3, 6, 12].map(hours => hours * 3600), ...[1, 2, 5, 10, 30, 100, 1e3, 1e4, 1e6].map(days => days * 86400),
];

const view = {
  from: 0,
  to: chart.span_s,
  stack: chart.series[0].stacks[0],
  /** Layers and series switched off in the legend. */
  hidden: new Set(),
  /** @type {Step[][]} For each series. */
  steps: [],
  /** @type {{plot: uPlot, curves: object[]}[]} */
  panels: [],
};

const themeColor = (/** @type {string} */ name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const layers = () => view.stack?.layers ?? [];
const timeText = (/** @type {number} */ at, /** @type {number} */ precision) => formatTime(at, precision, chart.span_s);
const shownSeries = () => chart.series.map((series, index) => ({ series, index })).filter(s => !view.hidden.has(s.series));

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

const highestPeak = chart.series.flatMap(series => series.peak).reduce((a, b) => Math.max(a, b), 0);

/** From back to front. A layer is filled down to zero, and covered by those below it. */
function cpuCurves() {
  const area = (index, value, fill) => ({ index, value, style: { fill, width: 0 } });
  const curves = [];
  if (alone) {
    const shown = layers().map((layer, n) => ({ layer, n })).filter(({ layer }) => !view.hidden.has(layer));
    // The highest reading is of the whole, so it goes when a part is hidden.
    if (shown.length === layers().length) curves.push(area(0, step => step.peak, themeColor("peak")));
    const top = count => step => shown.slice(0, count).reduce((sum, { n }) => sum + step.layers[n], 0);
    curves.push(...shown.map(({ layer }, place) => area(0, top(place + 1), layer.color)).reverse());
  } else {
    for (const { series, index } of shownSeries()) {
      curves.push({ index, value: step => step.peak, style: { width: 0 }, fillToNext: `${series.color}48` });
      curves.push({ index, value: step => step.mean, style: { stroke: series.color, width: 1.5 } });
    }
  }
  for (const { series, index } of shownSeries()) {
    const stroke = chart.own_limits ? series.color : themeColor("limit");
    curves.push({ index, value: step => step.limit, style: { stroke, width: 1.25, dash: [6 * uPlot.pxRatio, 4 * uPlot.pxRatio] } });
  }
  return curves;
}

function memoryCurves() {
  const style = series => alone
    ? { stroke: themeColor("muted"), fill: `${themeColor("muted")}29`, width: 1.25 }
    : { stroke: series.color, width: 1.5 };
  return shownSeries().map(({ series, index }) => ({ index, value: step => step.rssKib, style: style(series) }));
}

/** @param {HTMLElement} parent @param {object[]} curves @param {{height: number, yAxis: object, isTop: boolean, isBottom: boolean}} layout */
function makePanel(parent, curves, { height, yAxis, isTop, isBottom }) {
  const axis = { stroke: themeColor("muted"), font: FONT, labelFont: FONT, gap: 8, ticks: { show: false } };
  const grid = { stroke: themeColor("grid"), width: 1 };
  const timeLabels = (_, ticks, _axis, _space, step) => ticks.map(at => (isBottom ? timeText(at, step) : ""));
  const plot = new uPlot({
    width: parent.clientWidth,
    height,
    padding: [isTop ? 24 : 8, 24, 0, 0],
    legend: { show: false },
    cursor: {
      y: false, points: { show: false }, drag: { setScale: false, dist: 4 },
      sync: { key: "time", scales: ["x", null], filters: { pub: type => type === "mousemove" || type === "mouseleave" } },
    },
    scales: {
      x: { time: false, range: () => [view.from, view.to] },
      y: { range: (_, _low, high) => [0, Math.max(high ?? 0, 1) * 1.06] },
    },
    axes: [
      { ...axis, grid, incrs: TIME_STEPS, space: 84, values: timeLabels, size: isBottom ? 28 : 10 },
      { ...axis, grid, size: 70, labelSize: 18, ...yAxis },
    ],
    series: [{}, ...curves.map(curve => ({ points: { show: false }, ...curve.style }))],
    bands: curves.flatMap((curve, i) => (curve.fillToNext ? [{ series: [i + 1, i + 2], fill: curve.fillToNext }] : [])),
    hooks: { drawClear: [shadeHoles], draw: [plot => drawMarks(plot, isTop)], setSelect: [zoomToSelection] },
  }, [[], ...curves.map(() => [])], parent);
  plot.over.addEventListener("mousemove", event => showTip(plot, event));
  plot.over.addEventListener("mouseleave", () => { byId("tip").hidden = true; });
  plot.over.addEventListener("dblclick", () => show(0, chart.span_s));
  return { plot, curves };
}

/** @param {uPlot} plot */
function shadeHoles(plot) {
  if (!alone) return;
  const { ctx, bbox } = plot, series = chart.series[0];
  const x = at => plot.valToPos(Math.min(Math.max(at, view.from), view.to), "x", true);
  ctx.save();
  ctx.fillStyle = themeColor("hole");
  series.start.forEach((to, i) => {
    const from = series.end[i - 1] ?? 0;
    if (to > from) ctx.fillRect(x(from), bbox.top, x(to) - x(from), bbox.height);
  });
  ctx.restore();
}

/** @param {uPlot} plot @param {boolean} labelled */
function drawMarks(plot, labelled) {
  const { ctx, bbox } = plot, px = uPlot.pxRatio, taken = [];
  const marks = shownSeries().flatMap(({ series }) => series.marks.map(([at, name]) => ({ at, name, series })));
  // Where labels collide, a restart says more than the exit before it.
  marks.sort((a, b) => (a.name === "exited") - (b.name === "exited"));
  ctx.save();
  Object.assign(ctx, { font: `${11 * px}px system-ui, sans-serif`, textAlign: "center", textBaseline: "bottom", lineWidth: px });
  ctx.setLineDash([2 * px, 3 * px]);
  for (const { at, name, series } of marks.filter(({ at }) => at >= view.from && at <= view.to + 1e-5)) {
    const x = Math.round(plot.valToPos(at, "x", true)) + 0.5, half = ctx.measureText(name).width / 2 + 3 * px;
    ctx.strokeStyle = ctx.fillStyle = alone ? themeColor("muted") : series.color;
    ctx.stroke(new Path2D(`M${x} ${bbox.top - 4 * px}V${bbox.top + bbox.height}`));
    if (labelled && taken.every(other => Math.abs(other.x - x) > other.half + half)) {
      ctx.fillText(name, x, bbox.top - 6 * px);
      taken.push({ x, half });
    }
  }
  ctx.restore();
}

/** @param {uPlot} plot */
function zoomToSelection(plot) {
  const { left, width } = plot.select;
  if (width < 4) return;
  plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  show(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
}

/** @param {uPlot} plot @param {MouseEvent} event */
function showTip(plot, event) {
  const at = plot.posToVal(event.clientX - plot.over.getBoundingClientRect().left, "x");
  const row = (className, value, ...label) => element("div", { className }, element("span", {}, ...label), element("span", {}, value));
  const stepAt = index => view.steps[index].find(step => step.start <= at && at < step.drawnEnd);
  const step = alone ? stepAt(0) : undefined;
  const precision = step ? (step.end - step.start) / 2 : (view.to - view.from) / 500;
  const when = step ? `${timeText(step.start, precision)} to ${timeText(step.end, precision)}` : timeText(at, precision);
  const origin = chart.series[0].origin_ms;
  const oneClock = origin !== null && chart.series.every(series => series.origin_ms === origin);
  const clock = oneClock ? new Date(origin + at * 1000).toISOString().replace(/T(.{8}).*/, " $1 UTC") : "";
  const rows = [row("muted", clock, when)];
  for (const { series, index } of shownSeries()) {
    const step = stepAt(index);
    const label = alone ? ["CPU"] : [swatch(series.color), series.label];
    rows.push(row("strong", step ? formatPercent(step.mean) : "not measured", ...label));
    if (!step) continue;
    const parts = layers().map((layer, n) => step.layers[n] > 0 && row("", formatPercent(step.layers[n]), swatch(layer.color), layer.label));
    if (parts.length > 1) rows.push(...parts.filter(Boolean).reverse());
    if (step.peak - step.mean >= 0.1) rows.push(row("muted", formatPercent(step.peak), "highest reading"));
    if (step.rssKib !== null) rows.push(row("muted", formatMemory(step.rssKib), "memory"));
  }
  const tip = byId("tip"), page = document.documentElement;
  tip.replaceChildren(...rows);
  tip.hidden = false;
  const fitsRight = event.clientX + 16 + tip.offsetWidth < page.clientWidth;
  tip.style.left = `${Math.max(0, fitsRight ? event.clientX + 16 : event.clientX - 16 - tip.offsetWidth)}px`;
  tip.style.top = `${Math.max(0, Math.min(event.clientY + 12, page.clientHeight - tip.offsetHeight - 8))}px`;
}

/** Draws the stretch between two times, moved inside the recording. @param {number} from @param {number} to */
function show(from, to) {
  const length = Math.min(chart.span_s, Math.max(to - from, 2 * shortestStep, chart.span_s / 1e6));
  view.from = Math.max(0, Math.min((from + to - length) / 2, chart.span_s - length));
  view.to = view.from + length;
  const width = length * PIXELS_PER_STEP / Math.max(100, byId("cpu").clientWidth - 112);
  view.steps = chart.series.map(series => stepsInView(series, layers(), view.from, view.to, width));
  for (const { plot, curves } of view.panels) {
    plot.setData(staircases(curves.map(({ index, value }) => ({ steps: view.steps[index], value }))));
  }
  const whole = length >= chart.span_s * 0.9999;
  byId("range").textContent = whole
    ? "Drag across the graph to zoom in"
    : `Showing ${timeText(view.from, length / 100)} to ${timeText(view.to, length / 100)}`;
  byId("reset").disabled = byId("zoom-out").disabled = whole;
  byId("earlier").disabled = view.from <= 0;
  byId("later").disabled = view.to >= chart.span_s * 0.999999;
  byId("tip").hidden = true;
  const peaksShow = view.steps.flat().some(step => step.peak - step.mean > highestPeak / 50);
  byId("peak-key").hidden = !peaksShow || layers().some(layer => view.hidden.has(layer));
}

/** Makes the panels anew, after a change of size, theme or curves. */
function rebuild() {
  view.panels.forEach(({ plot }) => plot.destroy());
  const percents = { label: chart.y_label, values: (_, ticks) => ticks.map(value => `${Number(value.toFixed(3))}%`), space: 44 };
  view.panels = [makePanel(byId("cpu"), cpuCurves(), { height: 370, yAxis: percents, isTop: true, isBottom: !hasMemory })];
  if (hasMemory) {
    const incrs = [0, 1, 2, 3, 4, 5].flatMap(power => [1, 2, 5, 10, 20, 50, 128, 256, 512].map(n => n * 1024 ** power));
    const sizes = { label: "Memory", incrs, space: 26, values: (_, ticks) => ticks.map(kib => (kib ? formatMemory(kib) : "0")) };
    view.panels.push(makePanel(byId("memory"), memoryCurves(), { height: 140, yAxis: sizes, isTop: false, isBottom: true }));
  }
  show(view.from, view.to);
}

function fillLegend() {
  const toggle = entry => {
    const button = element("button", { type: "button", ariaPressed: String(!view.hidden.has(entry)) },
      swatch(entry.color), entry.label, element("small", {}, entry.detail));
    button.onclick = () => {
      if (!view.hidden.delete(entry)) view.hidden.add(entry);
      button.ariaPressed = String(!view.hidden.has(entry));
      rebuild();
    };
    return button;
  };
  const keys = [element("span", { id: "peak-key" }, swatch(alone ? "var(--peak)" : "#7f8b9b55"), "highest reading")];
  if (chart.series.some(series => series.limit.some(limit => limit !== null))) {
    keys.push(element("span", {}, element("i", { className: chart.own_limits ? "swatch dashed own" : "swatch dashed" }), "limit"));
  }
  byId("legend").replaceChildren(...(alone ? layers() : chart.series).map(toggle), ...keys);
}

function offerStacks() {
  const stacks = chart.series[0].stacks;
  if (stacks.length < 2) return;
  const buttons = stacks.map(stack => element("button", { type: "button", ariaPressed: String(stack === view.stack) }, `By ${stack.name}`));
  buttons.forEach((button, chosen) => {
    button.onclick = () => {
      view.stack = stacks[chosen];
      buttons.forEach(other => { other.ariaPressed = String(other === button); });
      fillLegend();
      rebuild();
    };
  });
  byId("stacks").append(...buttons);
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.classList.toggle("dark", dark);
  byId("theme").textContent = dark ? "Light" : "Dark";
  rebuild();
}

/** Moves each end of the view by a share of its length. @param {number} left @param {number} right */
const nudge = (left, right) => () => show(view.from + left * (view.to - view.from), view.to + right * (view.to - view.from));
byId("earlier").onclick = nudge(-0.5, -0.5);
byId("later").onclick = nudge(0.5, 0.5);
byId("zoom-in").onclick = nudge(0.25, -0.25);
byId("zoom-out").onclick = nudge(-0.5, 0.5);
byId("reset").onclick = () => show(0, chart.span_s);
byId("theme").onclick = () => setTheme(!document.documentElement.classList.contains("dark"));

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches);
offerStacks();
fillLegend();
setTheme(prefersDark.matches);
new ResizeObserver(() => {
  if (byId("cpu").clientWidth !== view.panels[0].plot.width) requestAnimationFrame(rebuild);
}).observe(byId("chart"));
