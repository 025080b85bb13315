// The largest spikes, which are too narrow to point at in a long recording.

/** As `Spike` in chart/series.rs. @typedef {{start: number, end: number, title: string, who: [string, string][]}} Spike */

/** A spike narrower than this many pixels gets a flag, and attracts a pointer that is as close. */
const SPIKE_REACH = 8;

/** The spikes of each series that is shown, with the largest of a series first. @returns {Spike[]} */
const shownSpikes = () => shownSeries().flatMap(({ series }) => series.spikes);
const middleOf = (/** @type {{start: number, end: number}} */ stretch) => (stretch.start + stretch.end) / 2;

function narrowSpikesInView() {
  const isInView = spike => middleOf(spike) >= view.from && middleOf(spike) <= view.to;
  return shownSpikes().filter(spike => isInView(spike) && xOf(spike.end) - xOf(spike.start) < SPIKE_REACH);
}

/** The middle of the nearest narrow spike if one is within reach, and otherwise `at`. @param {number} at */
function snapToSpike(at) {
  let nearest = at;
  let leastPixels = SPIKE_REACH;
  for (const middle of narrowSpikesInView().map(middleOf)) {
    const pixels = Math.abs(xOf(middle) - xOf(at));
    if (pixels <= leastPixels) [nearest, leastPixels] = [middle, pixels];
  }
  return nearest;
}

/** The middle of the spike that follows the one at `at` in size, or else of the largest.
 * @param {?number} at @returns {number|undefined} */
function nextSpike(at) {
  const middles = shownSpikes().map(middleOf);
  return middles[(middles.indexOf(at) + 1) % middles.length];
}

/** The tooltip's lines for a spike that the pointer has snapped to, or a key has led to. @param {number} at */
function describeSpikes(at) {
  const lines = [];
  for (const spike of shownSpikes()) {
    if (at !== middleOf(spike)) continue;
    lines.push(detail("strong", [spike.title], `from ${timeText(spike.start, (spike.end - spike.start) / 2)}`));
    for (const [name, cpuTime] of spike.who) lines.push(detail("member", [name], cpuTime));
  }
  return lines;
}
