// What a mouse, pen or finger does on any band: pointing, tapping, and dragging to zoom.

/** A press that moves fewer pixels than this is a click or a tap. */
const LEAST_DRAG = { mouse: 4, pen: 8, touch: 12 };

/**
 * @param {HTMLElement} surface It must be exactly as wide as the plot.
 * @param {{hover: (at: number, event: PointerEvent) => void, tap: (at: number, event: PointerEvent) => void}} band
 */
function followPointer(surface, band) {
  const selection = byId("selection");
  /** @type {?number} Where the press began, while it lasts. */
  let pressedX = null;
  const xIn = event => clamp(event.clientX - surface.getBoundingClientRect().left, 0, plotWidth());
  const isDrag = event => Math.abs(xIn(event) - pressedX) >= (LEAST_DRAG[event.pointerType] ?? LEAST_DRAG.mouse);
  const endPress = () => {
    pressedX = null;
    selection.hidden = true;
  };

  surface.classList.add("surface");
  surface.addEventListener("pointerdown", event => {
    if (event.button !== 0 || !event.isPrimary) return;
    pressedX = xIn(event);
    surface.setPointerCapture(event.pointerId);
  });
  surface.addEventListener("pointermove", event => {
    if (!event.isPrimary) return;
    if (pressedX === null) {
      band.hover(timeAt(xIn(event)), event);
      return;
    }
    selection.hidden = !isDrag(event);
    selection.style.left = `${LEFT_MARGIN + Math.min(pressedX, xIn(event))}px`;
    selection.style.width = `${Math.abs(xIn(event) - pressedX)}px`;
  });
  surface.addEventListener("pointerup", event => {
    if (pressedX === null || !event.isPrimary) return;
    const times = [timeAt(pressedX), timeAt(xIn(event))];
    if (isDrag(event)) show(Math.min(...times), Math.max(...times));
    else band.tap(times[1], event);
    endPress();
  });
  // The browser cancels a touch that turns out to scroll the page.
  surface.addEventListener("pointercancel", endPress);
  surface.addEventListener("pointerleave", event => {
    // A finger leaves as soon as it is lifted, and its tooltip has yet to be read.
    if (event.pointerType !== "touch") hideTip();
  });
  surface.addEventListener("dblclick", () => show(0, chart.span_s));
}

