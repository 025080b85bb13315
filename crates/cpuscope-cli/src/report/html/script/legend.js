// The key above the graph, in which layers and series are switched off and stacks are chosen.

const highestPeak = chart.series.flatMap(series => series.peak).reduce((a, b) => Math.max(a, b), 0);

/** Switches a layer or a series off and on. @param {{label: string, detail: string, color: string}} entry */
function layerButton(entry) {
  const button = element("button", { type: "button" }, swatch(entry.color), entry.label, element("small", {}, entry.detail));
  button.onclick = () => {
    if (view.hidden.has(entry)) view.hidden.delete(entry);
    else view.hidden.add(entry);
    rebuild();
  };
  return button;
}

/** @implements {Band} */
class Legend {
  /** @type {Map<object, HTMLElement>} The button of each layer or series. */
  toggles = new Map();
  peakKey = element("span", {}, swatch(alone ? "var(--peak)" : "#7f8b9b55"), "highest reading");
  holeKey = element("span", {}, element("i", { className: "swatch hole" }), "not measured");

  constructor() {
    this.offerStacks();
    this.fill();
  }

  offerStacks() {
    const stacks = chart.series[0].stacks;
    if (stacks.length < 2) return;
    for (const stack of stacks) {
      const button = element("button", { type: "button", ariaPressed: String(stack === view.stack) }, `By ${stack.name}`);
      button.onclick = () => {
        view.stack = stack;
        for (const other of byId("stacks").children) other.ariaPressed = String(other === button);
        this.fill();
        rebuild();
      };
      byId("stacks").append(button);
    }
  }

  fill() {
    this.toggles.clear();
    for (const entry of alone ? layers() : chart.series) {
      this.toggles.set(entry, layerButton(entry));
    }
    byId("legend").replaceChildren(...this.toggles.values(), this.peakKey, this.holeKey);
    if (chart.series.some(series => series.limit.some(limit => limit !== null))) {
      const dashes = element("i", { className: chart.own_limits ? "swatch dashed own" : "swatch dashed" });
      byId("legend").append(element("span", {}, dashes, "limit"));
    }
  }

  /** The buttons are kept, so that the one just pressed keeps the focus. */
  build() {
    for (const [entry, button] of this.toggles) button.ariaPressed = String(!view.hidden.has(entry));
  }

  /** A key is shown only while what it explains can be seen. */
  draw() {
    const rise = step => shownPeak(step, layers(), view.hidden) - shownMean(step, layers(), view.hidden);
    this.peakKey.hidden = !view.steps.flat().some(step => rise(step) > highestPeak / 50);
    this.holeKey.hidden = holesInView().length === 0;
  }
}

