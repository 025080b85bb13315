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

/** A length of time: "850 µs", "12.3 ms", "1.25 s", "2m 05s". @param {number} seconds */
function formatDuration(seconds) {
  if (seconds === 0) return "0 s";
  if (seconds < 0.9995e-3) return `${Math.round(seconds * 1e6)} µs`;
  if (seconds < 0.9995) return `${(seconds * 1e3).toPrecision(3)} ms`;
  if (seconds < 59.95) return `${seconds.toPrecision(3)} s`;
  return formatTime(seconds, 1, Infinity);
}

/** A lower bound is rounded down. @param {number} value @param {boolean} isComplete @param {boolean} isEstimate */
function formatPercent(value, isComplete, isEstimate = false) {
  if (!isComplete) return `at least ${(Math.floor(value * 10 + 1e-9) / 10).toFixed(1)}%`;
  if (value > 0 && value < 0.05) return "<0.1%";
  return `${isEstimate ? "~" : ""}${value.toFixed(1)}%`;
}

/** @param {number} kib */
function formatMemory(kib) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(kib, 1)) / 10));
  const value = kib / 1024 ** power;
  return `${value < 100 ? Number(value.toPrecision(3)) : Math.round(value)} ${["KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} count */
const formatCount = count => count.toLocaleString("en");

