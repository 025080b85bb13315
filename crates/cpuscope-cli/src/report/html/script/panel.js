// A band of curves, drawn by uPlot, with the gaps and events of the recording.

/**
 * `index` is that of its series. With `fillToNext`, that colour fills the room down to the next curve.
 * @typedef {{index: number, value: (step: Step) => ?number, style: object, fillToNext?: string}} Curve
 */

/** The distances between ticks that the time axis may use, in seconds. */
const TIME_STEPS = [
  0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800,
  ...[1, 2, 3, 6, 12].map(hours => hours * 3600), ...[1, 2, 5, 10, 30, 100, 1e3, 1e4, 1e6].map(days => days * 86400),
];
const AXIS_LABEL_WIDTH = 18;
/** The memory axis goes this far above the peak, to leave room for its label. */
const PEAK_HEADROOM = 1.35;

/** Ticks fall on round times: of the clock if the axis shows it, and otherwise since the start. */
function timeTicks(_plot, _axis, from, to, step) {
  const origin = chart.is_on_clock ? chart.origin_s % 86400 : 0;
  const ticks = [];
  for (let n = Math.ceil((origin + from) / step - 1e-6); n <= (origin + to) / step + 1e-6; n++) {
    ticks.push(clamp(n * step - origin, from, to));
  }
  return ticks;
}

/** On the clock, midnight is named by its date. @param {number} at @param {number} step */
function tickText(at, step) {
  const text = timeText(at, step);
  const isMidnight = chart.is_on_clock && Math.round((chart.origin_s + at) * 1000) % 86400e3 === 0;
  return isMidnight ? formatDate(chart.origin_s + at) : text;
}

/** @implements {Band} */
class Panel {
  /** @type {?uPlot} */
  plot = null;
  /** @type {Curve[]} */
  curves = [];

  /**
   * The top panel names the events, and the bottom one labels the time axis.
   * @param {{id: string, height: number, yAxis: object, makeCurves: () => Curve[], isTop: boolean, isBottom: boolean,
   *          describe: (at: number, event: PointerEvent) => void, memoryPeak?: object}} options
   */
  constructor(options) {
    this.options = options;
  }

  build() {
    const { id, height, yAxis, makeCurves, isTop, isBottom, describe, memoryPeak } = this.options;
    this.plot?.destroy();
    this.curves = makeCurves();
    const grid = { stroke: themeColor("grid"), width: 1 };
    const axis = { stroke: themeColor("muted"), font: FONT, labelFont: FONT, gap: 8, ticks: { show: false }, grid };
    const timeLabels = (_plot, ticks, _axis, _space, step) => ticks.map(at => (isBottom ? tickText(at, step) : ""));
    // Labels such as "17h 00m 32.5s" need more room than "20 s".
    const timeSpace = () => Math.max(84, 7.5 * timeText(view.to, viewLength() / 10).length);
    const fills = [];
    this.curves.forEach((curve, i) => {
      // uPlot's series 0 is the time.
      if (curve.fillToNext) fills.push({ series: [i + 1, i + 2], fill: curve.fillToNext });
    });
    this.plot = new uPlot({
      width: LEFT_MARGIN + plotWidth() + RIGHT_MARGIN,
      height,
      padding: [isTop ? 24 : 8, RIGHT_MARGIN, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: {
        x: { time: false, range: () => [view.from, view.to] },
        y: { range: (_plot, _low, high) => [0, Math.max((high ?? 0) * 1.06, (memoryPeak?.kib ?? 0) * PEAK_HEADROOM, 1.06)] },
      },
      axes: [
        { ...axis, incrs: TIME_STEPS, space: timeSpace, splits: timeTicks, values: timeLabels, size: isBottom ? 28 : 10 },
        { ...axis, size: LEFT_MARGIN - AXIS_LABEL_WIDTH, labelSize: AXIS_LABEL_WIDTH, ...yAxis },
      ],
      series: [{}, ...this.curves.map(curve => ({ points: { show: false }, ...curve.style }))],
      bands: fills,
      hooks: { drawClear: [shadeHoles], draw: [plot => drawMarks(plot, isTop), plot => drawMemoryPeak(plot, memoryPeak)] },
    }, [[], ...this.curves.map(() => [])], byId(id));
    followPointer(this.plot.over, { hover: describe, tap: describe });
  }

  draw() {
    this.plot.setData(staircases(this.curves.map(({ index, value }) => ({ steps: view.steps[index], value }))));
  }
}

/** The unmeasured stretches in view, each as its start and end. Only one series has them shaded. */
function holesInView() {
  if (!alone) return [];
  const { start, end } = chart.series[0];
  const holes = start.map((to, i) => [Math.max(end[i - 1] ?? 0, view.from), Math.min(to, view.to)]);
  return holes.filter(([from, to]) => to > from);
}

/** @param {uPlot} plot */
function shadeHoles(plot) {
  const { ctx, bbox } = plot;
  const x = at => plot.valToPos(at, "x", true);
  ctx.save();
  ctx.fillStyle = themeColor("hole");
  for (const [from, to] of holesInView()) ctx.fillRect(x(from), bbox.top, x(to) - x(from), bbox.height);
  ctx.restore();
}

/** @param {uPlot} plot @param {boolean} labelled */
function drawMarks(plot, labelled) {
  const { ctx, bbox } = plot;
  const px = uPlot.pxRatio;
  const all = shownSeries().flatMap(({ series }) => series.marks.map(([at, name]) => ({ at, name, series })));
  const marks = all.filter(({ at }) => at >= view.from && at <= view.to + 1e-5);
  // Many lines across the whole plot would hide the curves, so they become ticks above it.
  const crowded = marks.length > plotWidth() / 16;
  const bottom = crowded ? bbox.top + 3 * px : bbox.top + bbox.height;
  if (crowded && !labelled) return;
  const muted = themeColor("muted");
  const labels = [];
  ctx.save();
  Object.assign(ctx, { font: `${11 * px}px system-ui, sans-serif`, textAlign: "center", textBaseline: "bottom", lineWidth: px });
  ctx.setLineDash(crowded ? [] : [2 * px, 3 * px]);
  const xAt = at => Math.round(plot.valToPos(at, "x", true)) + 0.5;
  const label = (name, x) => {
    const half = ctx.measureText(name).width / 2 + 3 * px;
    const middle = Math.min(x, ctx.canvas.width - half);
    if (labels.some(other => Math.abs(other.middle - middle) <= other.half + half)) return;
    ctx.fillText(name, middle, bbox.top - 7 * px);
    labels.push({ middle, half });
  };
  for (const { at, name, series } of marks) {
    ctx.strokeStyle = ctx.fillStyle = alone ? muted : series.color;
    ctx.stroke(new Path2D(`M${xAt(at)} ${bbox.top - 4 * px}V${bottom}`));
    if (labelled) label(name, xAt(at));
  }
  ctx.fillStyle = muted;
  for (const spike of labelled ? narrowSpikesInView() : []) {
    const x = xAt(middleOf(spike));
    ctx.fill(new Path2D(`M${x} ${bbox.top}l${-4 * px} ${-6 * px}h${8 * px}z`));
    label(spike.who[0]?.[0] ?? "spike", x);
  }
  ctx.restore();
}

/**
 * A line at the peak that the summary states, which may lie between readings.
 * @param {uPlot} plot @param {?{kib: number, at_s: ?number, label: string}} peak
 */
function drawMemoryPeak(plot, peak) {
  if (!peak) return;
  const { ctx, bbox } = plot;
  const px = uPlot.pxRatio;
  const y = Math.round(plot.valToPos(peak.kib, "y", true)) + 0.5;
  const x = plot.valToPos(peak.at_s ?? view.from, "x", true);
  ctx.save();
  Object.assign(ctx, { font: `${11 * px}px system-ui, sans-serif`, textAlign: "left", textBaseline: "bottom", lineWidth: px });
  ctx.strokeStyle = ctx.fillStyle = themeColor("ink");
  ctx.setLineDash([px, 3 * px]);
  ctx.stroke(new Path2D(`M${bbox.left} ${y}h${bbox.width}`));
  const width = ctx.measureText(peak.label).width;
  ctx.fillText(peak.label, clamp(x - width / 2, bbox.left + 4 * px, bbox.left + bbox.width - width), y - 4 * px);
  if (peak.at_s !== null && peak.at_s >= view.from && peak.at_s <= view.to) {
    ctx.beginPath();
    ctx.arc(x, y, 3 * px, 0, 2 * Math.PI);
    ctx.fill();
  }
  ctx.restore();
}

