// The band of thread time by state, which a recording made with --why has.

/** From the bottom up. A height is a mean number of threads. @type {Layer[]} */
const states = alone ? chart.series[0].states : [];

/** From back to front, as in `stackedCurves`. @returns {Curve[]} */
function stateCurves() {
  const curves = [];
  const below = [];
  states.forEach((state, n) => {
    if (view.hidden.has(state)) return;
    below.push(n);
    const parts = [...below];
    const value = step => parts.reduce((sum, part) => sum + step.states[part], 0);
    curves.unshift({ index: 0, value, style: { fill: state.color, width: 0 } });
  });
  return curves;
}

/** The tooltip's lines, from the top layer down. @param {Step} step */
function describeStates(step) {
  const lines = [];
  states.forEach((state, n) => {
    if (view.hidden.has(state) || step.states[n] < 0.01) return;
    const threads = step.statesComplete ? step.states[n].toFixed(2) : `at least ${(Math.floor(step.states[n] * 100 + 1e-9) / 100).toFixed(2)}`;
    lines.unshift(detail("", [swatch(state.color), state.label], threads));
  });
  if (lines.length > 0) lines.unshift(detail("strong", ["Threads, on average"], ""));
  return lines;
}

/** Its key. Switching off the states of an idle pool shows the few threads that matter. @implements {Band} */
class StateLegend {
  buttons = states.map(layerButton);

  constructor() {
    byId("state-legend").append(element("span", {}, "Threads:"), ...this.buttons);
    byId("state-legend").hidden = states.length === 0;
  }

  build() {
    this.buttons.forEach((button, n) => { button.ariaPressed = String(!view.hidden.has(states[n])); });
  }

  draw() {}
}

