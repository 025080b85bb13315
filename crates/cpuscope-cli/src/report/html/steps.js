"use strict";
// The arithmetic and wording of the graph. Nothing here touches the page.

/**
 * A stretch of one series, as drawn.
 * @typedef {{start: number, end: number, measured: number, mean: number, peak: number,
 *            drawnEnd: number, limit: ?number, rssKib: ?number, layers: number[]}} Step
 */

/**
 * The steps of a series between two times, merged until each is about `width` seconds wide.
 * @param {object} series
 * @param {{values: number[]}[]} layers
 * @param {number} from
 * @param {number} to
 * @param {number} width
 * @returns {Step[]}
 */
function stepsInView(series, layers, from, to, width) {
  const steps = [];
  for (let i = 0; i < series.start.length && series.start[i] < to; i++) {
    const start = series.start[i], end = series.end[i], measured = series.measured[i];
    if (end <= from) continue;
    let step = steps.at(-1);
    if (!step || (start + end) / 2 - step.start >= width) {
      step = { start, end, measured: 0, mean: 0, peak: 0, limit: null, rssKib: null, layers: layers.map(() => 0) };
      steps.push(step);
    }
    step.end = end;
    step.measured += measured;
    const weight = measured / step.measured;
    step.mean += (series.mean[i] - step.mean) * weight;
    layers.forEach((layer, n) => { step.layers[n] += (layer.values[i] - step.layers[n]) * weight; });
    step.peak = Math.max(step.peak, series.peak[i]);
    step.limit = series.limit[i] ?? step.limit;
    if (series.rss_kib[i] !== null) step.rssKib = Math.max(step.rssKib ?? 0, series.rss_kib[i]);
  }
  // A lone step stays visible, however short it is.
  steps.forEach((step, i) => {
    step.drawnEnd = Math.min(Math.max(step.end, step.start + width / 2), steps[i + 1]?.start ?? Infinity);
  });
  return steps;
}

/**
 * Curves as uPlot wants them: on one list of times, with two points for each tread and null in gaps.
 * @param {{steps: Step[], value: (step: Step) => ?number}[]} curves
 * @returns {(?number)[][]}
 */
function staircases(curves) {
  const all = curves.flatMap(curve => curve.steps.flatMap(step => [step.start, step.drawnEnd]));
  const edges = [...new Set(all)].sort((a, b) => a - b);
  const starts = edges.slice(0, -1);
  const column = ({ steps, value }) => {
    let i = 0;
    return starts.flatMap(time => {
      while (i < steps.length && steps[i].drawnEnd <= time) i++;
      const height = i < steps.length && steps[i].start <= time ? value(steps[i]) : null;
      return [height, height];
    });
  };
  return [starts.flatMap((time, i) => [time, edges[i + 1]]), ...curves.map(column)];
}

/**
 * "1.25 s" in a short recording, "1h 2m 3s" in a long one, with the decimals that `precision` needs.
 * @param {number} seconds
 * @param {number} precision
 * @param {number} span
 */
function formatTime(seconds, precision, span) {
  const decimals = Math.min(5, Math.max(0, Math.ceil(-Math.log10(precision) - 1e-9)));
  const rounded = Number(seconds.toFixed(decimals));
  if (span < 120) return `${rounded} s`;
  const parts = [
    [Math.floor(rounded / 86400), "d"], [Math.floor(rounded / 3600) % 24, "h"],
    [Math.floor(rounded / 60) % 60, "m"], [Number((rounded % 60).toFixed(decimals)), "s"],
  ];
  return parts.filter(([n]) => n > 0).map(part => part.join("")).join(" ") || "0";
}

/** @param {number} value */
function formatPercent(value) {
  return value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`;
}

/** @param {number} kib */
function formatMemory(kib) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(kib, 1)) / 10));
  const value = kib / 1024 ** power;
  return `${value < 100 ? Number(value.toPrecision(3)) : Math.round(value)} ${["KiB", "MiB", "GiB", "TiB"][power]}`;
}

