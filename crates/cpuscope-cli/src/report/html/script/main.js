// Puts the bands together, and follows the toolbar, the theme, the window's size and printing.

/** Fits A4 and Letter with the usual margins. The style sheet then scales the bands to the paper. */
const PAPER_WIDTH = 660;

const panels = makePanels();
view.bands = [tipBand(), new Legend(), new StateLegend(), ...panels];
const processBand = chart.processes.length > 0 ? new ProcessBand() : null;
if (processBand) view.bands.push(processBand);
followKeys(byId("graph"));

byId("earlier").onclick = () => pan(-0.5);
byId("later").onclick = () => pan(0.5);
byId("zoom-in").onclick = () => zoom(0.5);
byId("zoom-out").onclick = () => zoom(2);
byId("reset").onclick = () => {
  view.hidden.clear();
  view.from = 0;
  view.to = chart.span_s;
  rebuild();
};

// Rows of the tables lead to their place in the graph. See `link` in html/tables.rs.
for (const row of document.querySelectorAll("tr[data-start]")) {
  const { track, pid, start, end } = row.dataset;
  row.onclick = () => {
    // Selecting a command in order to copy it is no click.
    if (!getSelection().isCollapsed && row.contains(getSelection().anchorNode)) return;
    if (pid !== undefined) {
      processBand?.jumpToCommand(Number(track), Number(pid), Number(start));
      return;
    }
    zoomTo(Number(start), Number(end), 0.1);
    byId("chart").scrollIntoView();
    byId("graph").focus({ preventScroll: true });
  };
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let dark = prefersDark.matches;

/** Draws everything for the present theme and medium. Paper is always light. */
function layOut() {
  document.documentElement.classList.toggle("dark", dark && !view.printing);
  byId("theme").textContent = dark ? "Light" : "Dark";
  view.width = view.printing ? PAPER_WIDTH : byId("bands").clientWidth;
  rebuild();
}

byId("theme").onclick = () => {
  dark = !dark;
  layOut();
};
prefersDark.onchange = () => {
  // Printing switches this to light and back, which must not undo the reader's own choice.
  if (view.printing) return;
  dark = prefersDark.matches;
  layOut();
};
// A browser lays a page out for paper without running its observers, so the graph would be cut off.
addEventListener("beforeprint", () => {
  view.printing = true;
  layOut();
});
addEventListener("afterprint", () => {
  view.printing = false;
  layOut();
});
new ResizeObserver(() => {
  if (!view.printing && byId("bands").clientWidth !== view.width) requestAnimationFrame(layOut);
}).observe(byId("bands"));
layOut();
