// Drawing processes as bars. Only the rows and the time in view are drawn, so the cost of a frame
// does not depend on the size of the recording.

/**
 * `top` is how far the rows are scrolled, in pixels. `matches` has a 1 for each process that the
 * search found, and is null if there is no search.
 * @typedef {{table: ProcessTable, top: number, height: number, rowHeight: number,
 *            matches: ?Uint8Array, chosen: ?number}} Scene
 */

/** In pixels. A narrower bar has no gap after it and no line to its parent. */
const WIDE_BAR = 5;
const LEAST_LABEL_WIDTH = 32;
const LEAST_LABEL_HEIGHT = 12;

/** @param {HTMLCanvasElement} canvas @param {Scene} scene */
function drawProcesses(canvas, scene) {
  const { table, top, height, rowHeight } = scene;
  const ratio = Math.max(devicePixelRatio, view.printing ? 2 : 1);
  // Setting the size also clears it.
  canvas.width = Math.round(plotWidth() * ratio);
  canvas.height = Math.round(height * ratio);
  const ctx = canvas.getContext("2d");
  ctx.scale(ratio, ratio);

  const bars = [];
  const endRow = Math.min(table.rows, Math.ceil((top + height) / rowHeight));
  for (let row = Math.max(0, Math.floor(top / rowHeight)); row < endRow; row++) bars.push(...barsOfRow(scene, row));
  drawLinesToParents(ctx, scene, bars);
  drawBars(ctx, scene, bars);
  if (rowHeight >= LEAST_LABEL_HEIGHT) drawLabels(ctx, scene, bars);
  if (scene.chosen !== null) outlineChosen(ctx, scene);
}

/** @typedef {{i: number, x: number, y: number, width: number, height: number, dimmed: boolean}} Bar */

/** A process's bar, cut to the plot and at least a pixel wide. @param {Scene} scene @param {number} i @param {number} row @returns {Bar} */
function barOf({ table, top, rowHeight, matches }, i, row) {
  const x = clamp(xOf(table.start[i]), 0, plotWidth() - 1);
  const width = Math.max(1, Math.min(xOf(table.end[i]), plotWidth()) - x);
  const rowGap = rowHeight >= LEAST_LABEL_HEIGHT ? 2 : 0;
  const dimmed = matches !== null && matches[i] === 0;
  return { i, x, y: row * rowHeight - top, width: width >= WIDE_BAR ? width - 1 : width, height: rowHeight - rowGap, dimmed };
}

/**
 * Of the processes that fall within one pixel, only one gets a bar: a match if there is one, and
 * otherwise the longest.
 * @param {Scene} scene @param {number} row @returns {Bar[]}
 */
function barsOfRow(scene, row) {
  const { table, matches } = scene;
  const [low, high] = table.placesIn(row);
  const pixel = viewLength() / plotWidth();
  const life = i => table.end[i] - table.start[i];
  const outranks = (a, b) => (matches !== null && matches[a] !== matches[b] ? matches[a] > matches[b] : life(a) > life(b));
  const shown = [];
  let lastColumn = null;
  for (let i = firstWhere(low, high, i => table.end[i] >= view.from); i < high && table.start[i] <= view.to; i++) {
    const column = life(i) < pixel ? Math.floor((table.start[i] - view.from) / pixel) : null;
    if (column === null || column !== lastColumn) shown.push(i);
    else if (outranks(i, shown.at(-1))) shown[shown.length - 1] = i;
    lastColumn = column;
  }
  return shown.map(i => barOf(scene, i, row));
}

/** @param {CanvasRenderingContext2D} ctx @param {Scene} scene @param {Bar[]} bars */
function drawLinesToParents(ctx, { table, top, rowHeight }, bars) {
  ctx.fillStyle = themeColor("grid");
  for (const bar of bars) {
    const parent = table.columns.parent[bar.i];
    if (parent === null || bar.width < WIDE_BAR || table.start[bar.i] < view.from) continue;
    const from = Math.max(0, (table.rowOf(parent) + 1) * rowHeight - top - 2);
    ctx.fillRect(Math.round(bar.x), from, 1, bar.y - from);
  }
}

/** @param {CanvasRenderingContext2D} ctx @param {Scene} scene @param {Bar[]} bars */
function drawBars(ctx, { table, matches }, bars) {
  const { colors, color } = table.columns;
  // A bar is translucent, so the lines behind it are painted out first. `clearRect` would do that
  // on the screen, but in a PDF from Chromium it wipes the rest of the sheet too.
  ctx.fillStyle = themeColor("card");
  for (const bar of bars) {
    if (bar.width >= WIDE_BAR) ctx.fillRect(bar.x, bar.y, bar.width, bar.height);
  }
  for (const bar of bars) {
    const isThinMatch = matches !== null && !bar.dimmed && bar.width < WIDE_BAR;
    if (bar.dimmed) ctx.globalAlpha = 0.08;
    else if (isThinMatch) ctx.globalAlpha = 1;
    else ctx.globalAlpha = 0.28 + 0.4 * table.busyness(bar.i);
    ctx.fillStyle = colors[color[bar.i]];
    ctx.fillRect(bar.x, bar.y, isThinMatch ? Math.max(2, bar.width) : bar.width, bar.height);
  }
  ctx.globalAlpha = 1;
}

/** @param {CanvasRenderingContext2D} ctx @param {Scene} scene @param {Bar[]} bars */
function drawLabels(ctx, { table }, bars) {
  Object.assign(ctx, { font: "11px system-ui, sans-serif", textBaseline: "middle", fillStyle: themeColor("ink") });
  for (const bar of bars) {
    if (bar.width < LEAST_LABEL_WIDTH) continue;
    ctx.globalAlpha = bar.dimmed ? 0.3 : 1;
    ctx.fillText(fitted(ctx, table.label(bar.i), bar.width - 4), bar.x + 3, bar.y + bar.height / 2 + 0.5);
  }
  ctx.globalAlpha = 1;
}

/** The text, with a mark if it had to be cut to `width` pixels.
 * @param {CanvasRenderingContext2D} ctx @param {string} text @param {number} width */
function fitted(ctx, text, width) {
  // No character is narrower than two pixels, so there is no need to measure all of a huge argument.
  const characters = [...text.slice(0, width / 2)];
  const isTooWide = candidate => ctx.measureText(candidate).width > width;
  if (text.length <= width / 2 && !isTooWide(text)) return text;
  const cutAt = count => `${characters.slice(0, count).join("").trimEnd()}…`;
  return cutAt(firstWhere(1, characters.length, count => isTooWide(cutAt(count + 1))));
}

/** Its parent gets a dashed outline. @param {CanvasRenderingContext2D} ctx @param {Scene} scene */
function outlineChosen(ctx, scene) {
  const { table, chosen } = scene;
  const outline = (i, dashes) => {
    if (i === null || table.end[i] < view.from || table.start[i] > view.to) return;
    const bar = barOf(scene, i, table.rowOf(i));
    ctx.setLineDash(dashes);
    ctx.strokeRect(bar.x, bar.y + 0.5, bar.width, bar.height - 1);
  };
  Object.assign(ctx, { strokeStyle: themeColor("ink"), lineWidth: 1 });
  outline(table.columns.parent[chosen], [3, 3]);
  ctx.lineWidth = 2;
  outline(chosen, []);
}

