// Numbers as text.

/**
 * A place on the time axis: "1.25 s" in a short recording, "1h 02m 03s" in a long one. It has the
 * decimals that `precision` needs.
 * @param {number} seconds
 * @param {number} precision
 * @param {number} span
 */
function formatTime(seconds, precision, span) {
  const decimals = Math.min(5, Math.max(0, Math.ceil(-Math.log10(precision) - 1e-9)));
  const rounded = Number(seconds.toFixed(decimals));
  if (span < 120) return `${rounded} s`;
  const parts = [
    { count: Math.floor(rounded / 86400), unit: "d" },
    { count: Math.floor(rounded / 3600) % 24, unit: "h" },
    { count: Math.floor(rounded / 60) % 60, unit: "m" },
    { count: Number((rounded % 60).toFixed(decimals)), unit: "s" },
  ];
  // A zero in the middle stays, since "17h 32s" would be read as 17:32.
  const first = parts.findIndex(part => part.count > 0);
  const last = parts.findLastIndex(part => part.count > 0);
  if (first < 0) return "0";
  const texts = parts.slice(first, last + 1).map(({ count, unit }, place) => {
    const padding = place > 0 && count < 10 ? "0" : "";
    return `${padding}${count}${unit}`;
  });
  return texts.join(" ");
}

/**
 * A time of day in UTC, with the seconds and decimals that `precision` needs.
 * @param {number} unixSeconds
 * @param {number} precision
 */
function formatClock(unixSeconds, precision) {
  const time = new Date(Math.round(unixSeconds * 1000)).toISOString().split("T")[1];
  if (precision >= 60) return time.slice(0, "00:00".length);
  if (precision >= 0.4) return time.slice(0, "00:00:00".length);
  return time.slice(0, precision >= 0.1 ? "00:00:00.0".length : "00:00:00.000".length);
}

/** @param {number} unixSeconds */
const formatDate = unixSeconds => new Date(Math.round(unixSeconds * 1000)).toISOString().split("T")[0];

/**
 * A number with three digits and at most `mostDecimals` decimals. A lower bound is rounded down.
 * These are the rules of facts/figure.rs, for the figures that only zooming and pointing produce.
 * @param {number} value @param {boolean} isComplete @param {number} mostDecimals
 */
function threeDigits(value, isComplete, mostDecimals) {
  const size = isComplete ? value : Math.floor(value);
  const decimals = Math.min(mostDecimals, size < 9.995 ? 2 : size < 99.95 ? 1 : 0);
  const steps = value * 10 ** decimals * (1 + 1e-12);
  return ((isComplete ? Math.round(steps) : Math.floor(steps)) / 10 ** decimals).toFixed(decimals);
}

/** @param {string} figure @param {boolean} isComplete @param {boolean} isEstimate */
function marked(figure, isComplete, isEstimate = false) {
  if (!isComplete) return `at least ${figure}`;
  return isEstimate ? `~${figure}` : figure;
}

/** A length of time: "850 us", "12.3 ms", "1.25 s", "2m 05s". @param {number} seconds */
function formatDuration(seconds, isComplete = true, isEstimate = false) {
  const mark = figure => marked(figure, isComplete, isEstimate);
  if (seconds === 0) return mark("0 s");
  for (const [size, unit, next, decimals] of [[1e-6, "us", 1000, 0], [1e-3, "ms", 1000, 2], [1, "s", 60, 2]]) {
    const digits = threeDigits(seconds / size, isComplete, decimals);
    if (Number(digits) < next) return mark(`${digits} ${unit}`);
  }
  return mark(formatTime(isComplete ? seconds : Math.floor(seconds), 1, Infinity));
}

/** @param {number} value @param {boolean} isComplete @param {boolean} isEstimate */
function formatPercent(value, isComplete, isEstimate = false) {
  if (value === 0) return marked("0%", isComplete);
  if (isComplete && value < 0.05) return "<0.1%";
  return marked(`${threeDigits(value, isComplete, 1)}%`, isComplete, isEstimate);
}

/** @param {number} kib */
function formatMemory(kib, isComplete = true, isEstimate = false) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(kib, 1)) / 10));
  const digits = threeDigits(kib / 1024 ** power, isComplete, 2);
  return marked(`${digits} ${["KiB", "MiB", "GiB", "TiB"][power]}`, isComplete, isEstimate);
}

/** @param {number} count */
const formatCount = count => count.toLocaleString("en");

