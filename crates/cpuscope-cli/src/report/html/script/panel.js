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

/** @implements {Band} */
class Panel {
  /** @type {?uPlot} */
  plot = null;
  /** @type {Curve[]} */
  curves = [];

  /**
   * The top panel names the events, and the bottom one labels the time axis.
   * @param {{id: string, height: number, yAxis: object, makeCurves: () => Curve[], isTop: boolean, isBottom: boolean,
   *          describe: (at: number, event: PointerEvent) => void}} options
   */
  constructor(options) {
    this.options = options;
  }

  build() {
    const { id, height, yAxis, makeCurves, isTop, isBottom, describe } = this.options;
    this.plot?.destroy();
    this.curves = makeCurves();
    const grid = { stroke: themeColor("grid"), width: 1 };
    const axis = { stroke: themeColor("muted"), font: FONT, labelFont: FONT, gap: 8, ticks: { show: false }, grid };
    const timeLabels = (_plot, ticks, _axis, _space, step) => ticks.map(at => (isBottom ? timeText(at, step) : ""));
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
        y: { range: (_plot, _low, high) => [0, Math.max(high ?? 0, 1) * 1.06] },
      },
      axes: [
        { ...axis, incrs: TIME_STEPS, space: timeSpace, values: timeLabels, size: isBottom ? 28 : 10 },
        { ...axis, size: LEFT_MARGIN - AXIS_LABEL_WIDTH, labelSize: AXIS_LABEL_WIDTH, ...yAxis },
      ],
      series: [{}, ...this.curves.map(curve => ({ points: { show: false }, ...curve.style }))],
      bands: fills,
      hooks: { drawClear: [shadeHoles], draw: [plot => drawMarks(plot, isTop)] },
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
  // Where labels collide, a restart says more than the exit before it.
  marks.sort((a, b) => (a.name === "exited") - (b.name === "exited"));
  // Many lines across the whole plot would hide the curves, so they become ticks above it.
  const crowded = marks.length > plotWidth() / 16;
  const bottom = crowded ? bbox.top + 3 * px : bbox.top + bbox.height;
  if (crowded && !labelled) return;
  const muted = themeColor("muted");
  const labels = [];
  ctx.save();
  Object.assign(ctx, { font: `${11 * px}px system-ui, sans-serif`, textAlign: "center", textBaseline: "bottom", lineWidth: px });
  ctx.setLineDash(crowded ? [] : [2 * px, 3 * px]);
  for (const { at, name, series } of marks) {
    const x = Math.round(plot.valToPos(at, "x", true)) + 0.5;
    const half = ctx.measureText(name).width / 2 + 3 * px;
    ctx.strokeStyle = ctx.fillStyle = alone ? muted : series.color;
    ctx.stroke(new Path2D(`M${x} ${bbox.top - 4 * px}V${bottom}`));
    if (labelled && labels.every(other => Math.abs(other.x - x) > other.half + half)) {
      ctx.fillText(name, x, bbox.top - 6 * px);
      labels.push({ x, half });
    }
  }
  ctx.restore();
}

