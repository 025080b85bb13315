// The bands of CPU use and of memory, and the order of all the bands of curves.

const hasMemory = chart.series.some(series => series.memory_kib.some(kib => kib !== null));

/** @returns {Curve[]} */
function stackedCurves() {
  const peak = { index: 0, value: step => shownPeak(step, layers(), view.hidden), style: { fill: themeColor("peak"), width: 0 } };
  return [peak, ...areas(layers(), step => step.layers)];
}

/**
 * From back to front. A layer is filled down to zero, and covered by those below it.
 * @param {Layer[]} stack @param {(step: Step) => number[]} heights @returns {Curve[]}
 */
function areas(stack, heights) {
  const curves = [];
  const below = [];
  stack.forEach((layer, n) => {
    if (view.hidden.has(layer)) return;
    below.push(n);
    const parts = [...below];
    const value = step => parts.reduce((sum, part) => sum + heights(step)[part], 0);
    curves.unshift({ index: 0, value, style: { fill: layer.color, width: 0 } });
  });
  return curves;
}

/** A line for each series, under a pale band up to its highest readings. @returns {Curve[]} */
function overlaidCurves() {
  return shownSeries().flatMap(({ series, index }) => [
    { index, value: step => step.peak, style: { width: 0 }, fillToNext: `${series.color}48` },
    { index, value: step => step.mean, style: { stroke: series.color, width: 1.5 } },
  ]);
}

/** @returns {Curve[]} */
function cpuCurves() {
  const curves = alone ? stackedCurves() : overlaidCurves();
  for (const { series, index } of shownSeries()) {
    const stroke = chart.own_limits ? series.color : themeColor("limit");
    curves.push({ index, value: step => step.limit, style: { stroke, width: 1.25, dash: [6 * uPlot.pxRatio, 4 * uPlot.pxRatio] } });
  }
  return curves;
}

/** @returns {Curve[]} */
function memoryCurves() {
  const style = series => alone
    ? { stroke: themeColor("muted"), fill: `${themeColor("muted")}29`, width: 1.25 }
    : { stroke: series.color, width: 1.5 };
  return shownSeries().map(({ series, index }) => ({ index, value: step => step.memoryKib, style: style(series) }));
}

/** @param {number} at @param {PointerEvent} event */
function pointAtCpu(at, event) {
  const snapped = snapToSpike(at);
  showTip(describeAll(snapped), snapped, event.clientY);
}

/** @param {number} at @param {PointerEvent} event */
function pointAtStates(at, event) {
  showTip(describeMoment(at, describeStates), at, event.clientY);
}

/** @param {number} at @param {PointerEvent} event */
function pointAtMemory(at, event) {
  const lines = describeMoment(at, (step, series) => describeMemory(step, series, "strong"));
  if (chart.memory_peak) lines.push(detail("muted", [chart.memory_peak.label], ""));
  showTip(lines, at, event.clientY);
}

/** From the top down. @returns {Panel[]} */
function makePanels() {
  // With processes below, the panels are lower, so that a laptop's screen holds both.
  const compact = chart.processes.length > 0;
  const percents = ticks => ticks.map(value => `${Number(value.toFixed(3))}%`);
  const panels = [{
    id: "cpu",
    height: compact || states.length > 0 ? 230 : 370,
    yAxis: { label: chart.y_label, space: 44, values: (_plot, ticks) => percents(ticks) },
    makeCurves: cpuCurves,
    describe: pointAtCpu,
  }];
  if (states.length > 0) {
    panels.push({
      id: "states",
      height: compact ? 120 : 170,
      yAxis: { label: "Threads", space: 30 },
      makeCurves: () => areas(states, step => step.states),
      describe: pointAtStates,
    });
  }
  if (hasMemory) {
    const roundSizes = [0, 1, 2, 3, 4, 5].flatMap(power => [1, 2, 5, 10, 20, 50, 128, 256, 512].map(n => n * 1024 ** power));
    const sizes = ticks => ticks.map(kib => (kib ? formatMemory(kib).replace(/\.0+ /, " ") : "0"));
    panels.push({
      id: "memory",
      height: compact ? 120 : 140,
      yAxis: { label: chart.memory_label, incrs: roundSizes, space: 26, values: (_plot, ticks) => sizes(ticks) },
      makeCurves: memoryCurves,
      describe: pointAtMemory,
      memoryPeak: chart.memory_peak,
    });
  }
  return panels.map((panel, n) => new Panel({ ...panel, isTop: n === 0, isBottom: n === panels.length - 1 }));
}

