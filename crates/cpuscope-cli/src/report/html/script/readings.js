// The values at one moment of the graph, for the pointer and the keyboard.

/** @param {number} index That of the series. @param {number} at @returns {Step|undefined} */
function stepAt(index, at) {
  const steps = view.steps[index];
  // The very end of the recording belongs to the last step.
  return steps.findLast(step => step.drawnStart <= at && at <= step.drawnEnd);
}

/** The lines of the tooltip. @param {number} at */
function describeMoment(at) {
  const step = alone ? stepAt(0, at) : undefined;
  const precision = step ? (step.end - step.start) / 2 : viewLength() / 500;
  const when = step ? `${timeText(step.start, precision)} to ${timeText(step.end, precision)}` : timeText(at, precision);
  const lines = [detail("muted", [when], wallClock(step ? step.start : at))];
  for (const { series, index } of shownSeries()) {
    const label = alone ? ["CPU"] : [swatch(series.color), series.label];
    const step = stepAt(index, at);
    if (step) lines.push(...describeStep(step, label));
    else lines.push(detail("strong", label, "not measured"));
  }
  return lines;
}

/** Empty unless all series share a clock. @param {number} at */
function wallClock(at) {
  const origin = chart.series[0].origin_ms;
  if (origin === null || chart.series.some(series => series.origin_ms !== origin)) return "";
  const iso = new Date(origin + at * 1000).toISOString();
  const [date, time] = iso.split("T");
  return `${date} ${time.slice(0, 8)} UTC`;
}

/** It gives what the bar shows, so hidden layers are left out. @param {Step} step @param {(Node|string)[]} label */
function describeStep(step, label) {
  const someHidden = layers().some(layer => view.hidden.has(layer));
  const mean = shownMean(step, layers(), view.hidden);
  const peak = shownPeak(step, layers(), view.hidden);
  const lines = [detail("strong", someHidden ? ["CPU shown"] : label, formatPercent(mean, step.complete))];
  if (layers().length > 1) lines.push(...describeLayers(step));
  if (peak - mean >= 0.1) lines.push(detail("muted", ["highest reading"], formatPercent(peak, step.complete && !someHidden)));
  if (someHidden) lines.push(detail("muted", ["with what is hidden"], formatPercent(step.mean, step.complete)));
  lines.push(...describeStates(step));
  const memoryLabel = chart.memory_label[0].toLowerCase() + chart.memory_label.slice(1);
  if (step.memoryKib !== null) lines.push(detail("muted", [memoryLabel], formatMemory(step.memoryKib)));
  return lines;
}

/** From the top layer down, as they are drawn. @param {Step} step */
function describeLayers(step) {
  const lines = [];
  for (let n = layers().length - 1; n >= 0; n--) {
    const layer = layers()[n];
    if (view.hidden.has(layer) || step.layers[n] === 0) continue;
    const share = formatPercent(step.layers[n], step.complete);
    lines.push(detail("", [swatch(layer.color), layer.label], layer.is_estimated ? share.replace(/\d/, "~$&") : share));
    for (const [name, peak] of largestMembers(step, layer)) {
      const label = step.readings > 1 ? `${name}, in one reading` : name;
      lines.push(detail("member", [label], formatPercent(peak, step.complete)));
    }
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
      for (const step of view.steps[index]) times.push((step.start + step.end) / 2);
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
      default: return undefined;
    }
  }

  onKey(graph, key => {
    if (current < view.from || current > view.to) current = null;
    if (!zoomByKey(key, current ?? undefined)) {
      const at = destination(key);
      if (at === undefined) return false;
      current = at;
    }
    if (current !== null) {
      reveal(current);
      showTip(describeMoment(current), current, Math.max(0, graph.getBoundingClientRect().top) + 16);
      speakTip();
    }
    return true;
  });
  graph.addEventListener("blur", hideTip);
}

