// The band of thread time by state, which a recording made with --why has.

/** From the bottom up. A height is a mean number of threads. @type {Layer[]} */
const states = alone ? chart.series[0].states : [];

/** The tooltip's lines, from the top layer down. @param {Step} step */
function describeStates(step) {
  const count = threads => (step.statesComplete ? threads.toFixed(2) : `at least ${(Math.floor(threads * 100 + 1e-9) / 100).toFixed(2)}`);
  const lines = [];
  states.forEach((state, n) => {
    if (view.hidden.has(state) || step.states[n] < 0.01) return;
    lines.unshift(detail("", [swatch(state.color), state.label], count(step.states[n])));
  });
  if (alone && step.idle >= 0.01) lines.push(detail("member", ["idle, not drawn"], count(step.idle)));
  if (lines.length > 0) lines.unshift(detail("strong", ["Threads, on average"], ""));
  return lines;
}

/** Its key. Switching off a common state magnifies the others. @implements {Band} */
class StateLegend {
  buttons = states.map(layerButton);

  constructor() {
    byId("state-legend").append(...this.buttons);
    byId("state-legend").hidden = states.length === 0;
  }

  build() {
    this.buttons.forEach((button, n) => { button.ariaPressed = String(!view.hidden.has(states[n])); });
  }

  draw() {}
}

