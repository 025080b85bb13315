// The arithmetic of the graph. Nothing here touches the page.

/**
 * A stretch of one series, as drawn. It merges the series' own steps from `first` to `last`.
 * `layers` and `layerPeaks` hold the mean and the highest reading of each layer. `memoryKib` is that
 * of `fullest`, the series' step with the most memory.
 * @typedef {{first: number, last: number, start: number, end: number, drawnStart: number, drawnEnd: number,
 *            measured: number, readings: number, complete: boolean, mean: number, peak: number,
 *            limit: ?number, memoryKib: ?number, fullest: number, layers: number[], layerPeaks: number[],
 *            states: number[], idle: number, statesComplete: boolean}} Step
 */

/** As `Layer` in chart/layer.rs. @typedef {{label: string, detail: string, color: string, values: number[],
 *            peaks: number[], is_estimated: boolean, members: ?{names: string[], steps: [number, number][][]}}} Layer */

const clamp = (/** @type {number} */ value, /** @type {number} */ low, /** @type {number} */ high) =>
  Math.max(low, Math.min(value, high));

/**
 * The steps of a series between two times, merged until each is about `width` seconds wide.
 * @param {object} series
 * @param {Layer[]} layers
 * @param {number} from
 * @param {number} to
 * @param {number} width
 * @returns {Step[]}
 */
function stepsInView(series, layers, from, to, width) {
  const steps = [];
  for (let i = 0; i < series.start.length && series.start[i] < to; i++) {
    if (series.end[i] <= from) continue;
    const middle = (series.start[i] + series.end[i]) / 2;
    if (steps.length === 0 || middle - steps.at(-1).start >= width) {
      steps.push({
        first: i, start: series.start[i], measured: 0, readings: 0, complete: true, mean: 0, peak: 0,
        limit: null, memoryKib: null, fullest: i, layers: layers.map(() => 0), layerPeaks: layers.map(() => 0),
        states: series.states.map(() => 0), idle: 0, statesComplete: true,
      });
    }
    absorb(steps.at(-1), series, layers, i);
  }
  widenLoneSteps(steps, to, 2 * width);
  return steps;
}

/** Adds step `i` of a series. @param {Step} step @param {object} series @param {Layer[]} layers @param {number} i */
function absorb(step, series, layers, i) {
  step.last = i;
  step.end = series.end[i];
  step.measured += series.measured[i];
  step.readings += series.readings[i];
  step.complete &&= series.complete[i];
  const weight = series.measured[i] / step.measured;
  step.mean += (series.mean[i] - step.mean) * weight;
  step.peak = Math.max(step.peak, series.peak[i]);
  layers.forEach((layer, n) => {
    step.layers[n] += (layer.values[i] - step.layers[n]) * weight;
    step.layerPeaks[n] = Math.max(step.layerPeaks[n], layer.values[i], layer.peaks[i] ?? 0);
  });
  step.limit = series.limit[i] ?? step.limit;
  if ((series.memory_kib[i] ?? -1) > (step.memoryKib ?? -1)) {
    step.memoryKib = series.memory_kib[i];
    step.fullest = i;
  }
  series.states.forEach((state, n) => {
    step.states[n] += (state.values[i] - step.states[n]) * weight;
  });
  step.idle += (series.idle[i] - step.idle) * weight;
  step.statesComplete &&= series.states_complete[i];
}

/**
 * Sets where each step is drawn. One with a gap on both sides is widened to `least` seconds, so that
 * it can be seen: to the right, or to the left where the plot ends at `to`.
 * @param {Step[]} steps @param {number} to @param {number} least
 */
function widenLoneSteps(steps, to, least) {
  steps.forEach((step, i) => {
    const previousEnd = steps[i - 1]?.drawnEnd ?? -Infinity;
    const nextStart = steps[i + 1]?.start ?? Infinity;
    step.drawnStart = step.start;
    step.drawnEnd = step.end;
    if (steps[i - 1]?.end >= step.start || nextStart <= step.end) return;
    step.drawnEnd = Math.max(step.end, Math.min(step.start + least, nextStart, to));
    step.drawnStart = Math.max(previousEnd, Math.min(step.start, step.drawnEnd - least));
  });
}

/**
 * A height that the layers in view reached together in some reading of the step. With none hidden,
 * it is the highest reading. Otherwise it is a lower bound, since only each layer's own peak is kept.
 * @param {Step} step @param {Layer[]} layers @param {Set<object>} hidden
 */
function shownPeak(step, layers, hidden) {
  let highestLayer = 0;
  let leftOfPeak = step.peak;
  layers.forEach((layer, n) => {
    if (!hidden.has(layer)) {
      highestLayer = Math.max(highestLayer, step.layerPeaks[n]);
    } else if (layer.members && step.layers[n] > 0) {
      // The peak of "(others)" is itself a lower bound, so subtracting it could leave too much.
      leftOfPeak = -Infinity;
    } else {
      leftOfPeak -= step.layerPeaks[n];
    }
  });
  return Math.max(highestLayer, leftOfPeak, shownMean(step, layers, hidden));
}

/** The height of the bar. @param {Step} step @param {Layer[]} layers @param {Set<object>} hidden */
function shownMean(step, layers, hidden) {
  if (!layers.some(layer => hidden.has(layer))) return step.mean;
  return layers.reduce((sum, layer, n) => (hidden.has(layer) ? sum : sum + step.layers[n]), 0);
}

/**
 * The three largest rows inside "(others)" during a step, each with its highest reading.
 * @param {Step} step @param {Layer} layer @returns {[string, number][]}
 */
function largestMembers(step, layer) {
  if (!layer.members) return [];
  const peaks = new Map();
  for (const [place, peak] of layer.members.steps.slice(step.first, step.last + 1).flat()) {
    peaks.set(place, Math.max(peaks.get(place) ?? 0, peak));
  }
  const largest = [...peaks].sort((a, b) => b[1] - a[1]).slice(0, 3);
  return largest.map(([place, peak]) => [layer.members.names[place], peak]);
}

/**
 * Curves as uPlot wants them: on one list of times, with two points for each tread and null in gaps.
 * @param {{steps: Step[], value: (step: Step) => ?number}[]} curves
 * @returns {(?number)[][]}
 */
function staircases(curves) {
  const all = curves.flatMap(curve => curve.steps.flatMap(step => [step.drawnStart, step.drawnEnd]));
  const edges = [...new Set(all)].sort((a, b) => a - b);
  const starts = edges.slice(0, -1);
  const column = ({ steps, value }) => {
    let i = 0;
    return starts.flatMap(time => {
      while (i < steps.length && steps[i].drawnEnd <= time) i++;
      const height = i < steps.length && steps[i].drawnStart <= time ? value(steps[i]) : null;
      return [height, height];
    });
  };
  return [starts.flatMap((time, i) => [time, edges[i + 1]]), ...curves.map(column)];
}

