// The values at one moment of the graph, for the pointer and the keyboard.

/** @param {number} index That of the series. @param {number} at @returns {Step|undefined} */
function stepAt(index, at) {
  const steps = view.steps[index];
  // The very end of the recording belongs to the last step.
  return steps.findLast(step => step.drawnStart <= at && at <= step.drawnEnd);
}

/**
 * The lines of the tooltip: the time, and then what `describe` says of each series.
 * @param {number} at
 * @param {(step: Step, series: object) => HTMLElement[]} describe
 */
function describeMoment(at, describe) {
  const step = alone ? stepAt(0, at) : undefined;
  const precision = step ? (step.end - step.start) / 2 : viewLength() / 500;
  const when = step ? `${timeText(step.start, precision)} to ${timeText(step.end, precision)}` : timeText(at, precision);
  const lines = [detail("muted", [when], dateText(step ? step.start : at))];
  for (const { series, index } of shownSeries()) {
    const step = stepAt(index, at);
    if (step) lines.push(...describe(step, series));
    else lines.push(detail("strong", labelOf(series, "CPU"), "not measured"));
  }
  return lines;
}

/** All that is known of a moment. @param {number} at */
function describeAll(at) {
  const describe = (step, series) => [...describeCpu(step, series), ...describeStates(step), ...describeMemory(step, series, "muted")];
  return [...describeSpikes(at), ...describeMoment(at, describe)];
}

/** The date, and the time of day unless the axis gives it. @param {number} at */
function dateText(at) {
  if (chart.origin_s === null) return "";
  const time = chart.is_on_clock ? "" : ` ${formatClock(chart.origin_s + at, 1)}`;
  return `${formatDate(chart.origin_s + at)}${time} UTC`;
}

/** Several series go by their names, and a lone one by what is told of it. @param {object} series @param {string} quantity */
const labelOf = (series, quantity) => (alone ? [quantity] : [swatch(series.color), series.label]);

/** It gives what the bar shows, so hidden layers are left out. @param {Step} step @param {object} series */
function describeCpu(step, series) {
  const someHidden = layers().some(layer => view.hidden.has(layer));
  const mean = shownMean(step, layers(), view.hidden);
  const peak = shownPeak(step, layers(), view.hidden);
  const lines = [detail("strong", labelOf(series, someHidden ? "CPU shown" : "CPU"), formatPercent(mean, step.complete))];
  if (layers().length > 1) lines.push(...describeLayers(step, peak));
  if (peak - mean >= 0.1) lines.push(detail("muted", ["highest reading"], formatPercent(peak, step.complete && !someHidden)));
  if (someHidden) lines.push(detail("muted", ["with what is hidden"], formatPercent(step.mean, step.complete)));
  return lines;
}

/** From the top layer down, as they are drawn. @param {Step} step @param {number} peak The highest reading. */
function describeLayers(step, peak) {
  const lines = [];
  const member = (name, percent) => {
    const label = step.readings > 1 ? `${name}, in one reading` : name;
    return detail("member", [label], formatPercent(percent, step.complete));
  };
  for (let n = layers().length - 1; n >= 0; n--) {
    const layer = layers()[n];
    if (view.hidden.has(layer) || step.layerPeaks[n] === 0) continue;
    lines.push(detail("", [swatch(layer.color), layer.label], formatPercent(step.layers[n], step.complete, layer.is_estimated)));
    // A mean over many readings dilutes a burst, so a burst that made half of the peak is told too.
    const burst = step.layerPeaks[n] - step.layers[n];
    if (layer.members) lines.push(...largestMembers(step, layer).map(([name, percent]) => member(name, percent)));
    else if (burst > peak / 2) lines.push(member(layer.label, step.layerPeaks[n]));
  }
  return lines;
}

/** The memory, and who held the most of it. @param {Step} step @param {object} series @param {string} className */
function describeMemory(step, series, className) {
  if (step.memoryKib === null) return [];
  const quantity = chart.memory_label[0].toLowerCase() + chart.memory_label.slice(1);
  const label = className === "strong" ? labelOf(series, chart.memory_label) : [quantity];
  const lines = [detail(className, label, formatMemory(step.memoryKib, true, series.memory_estimated[step.fullest]))];
  for (const [place, kib] of series.holders[step.fullest]) {
    lines.push(detail("member", [series.holder_names[place]], formatMemory(kib)));
  }
  return lines;
}

/** Makes the arrow keys step through the readings. @param {HTMLElement} graph */
function followKeys(graph) {
  /** @type {?number} The moment that the keyboard is at. */
  let current = null;

  /** The middles of the steps in view, and of the nearest one beyond each end. */
  function stops() {
    const times = [];
    for (const { series, index } of shownSeries()) {
      const before = series.end.findLastIndex(end => end <= view.from);
      const after = series.start.findIndex(start => start >= view.to);
      for (const i of [before, after]) {
        if (i >= 0) times.push((series.start[i] + series.end[i]) / 2);
      }
      for (const step of view.steps[index]) times.push(middleOf(step));
    }
    return times.sort((a, b) => a - b);
  }

  /** The moment that a key leads to, if it is one that moves. @param {string} key @returns {number|undefined} */
  function destination(key) {
    const times = stops();
    const inView = times.filter(at => at >= view.from && at <= view.to);
    const earlier = times.filter(at => at < (current ?? view.to));
    const later = times.filter(at => at > (current ?? view.from));
    const next = count => later.slice(0, count).at(-1) ?? current;
    const previous = count => earlier.slice(-count).at(0) ?? current;
    switch (key) {
      case "ArrowRight": return next(1);
      case "ArrowLeft": return previous(1);
      case "PageDown": return next(10);
      case "PageUp": return previous(10);
      case "Home": return inView.at(0);
      case "End": return inView.at(-1);
      case "s": case "S": return nextSpike(current);
      default: return undefined;
    }
  }

  /** Returns whether the key has a meaning here. @param {string} key */
  function press(key) {
    if (current < view.from || current > view.to) current = null;
    if (!zoomByKey(key, current ?? undefined)) {
      const at = destination(key);
      if (at === undefined) return false;
      current = at;
    }
    if (current !== null) {
      reveal(current);
      showTip(describeAll(current), current, Math.max(0, graph.getBoundingClientRect().top) + 16);
      speakTip();
    }
    return true;
  }

  onKey(graph, press);
  graph.addEventListener("blur", hideTip);
  for (const id of ["next-spike", "spike-key"]) byId(id).hidden = shownSpikes().length === 0;
  byId("next-spike").onclick = () => press("s");
}

