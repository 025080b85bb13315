// The tooltip, and the line that marks its moment across all bands.

/** A line of details. @param {string} className @param {(Node|string)[]} label @param {string} value */
function detail(className, label, value) {
  return element("div", { className }, element("span", {}, ...label), element("span", {}, value));
}

/**
 * @param {HTMLElement[]} lines
 * @param {number} at The moment that they describe.
 * @param {number} clientY Where the pointer is in the window.
 */
function showTip(lines, at, clientY) {
  const x = LEFT_MARGIN + clamp(xOf(at), 0, plotWidth());
  byId("cursor").style.left = `${x}px`;
  byId("cursor").hidden = false;

  const tip = byId("tip");
  tip.replaceChildren(...lines);
  tip.hidden = false;
  const page = document.documentElement;
  const clientX = byId("bands").getBoundingClientRect().left + x;
  const fitsRight = clientX + 16 + tip.offsetWidth < page.clientWidth;
  const fitsBelow = clientY + 20 + tip.offsetHeight < page.clientHeight;
  tip.style.left = `${Math.max(0, fitsRight ? clientX + 16 : clientX - 16 - tip.offsetWidth)}px`;
  tip.style.top = `${Math.max(0, fitsBelow ? clientY + 12 : clientY - 12 - tip.offsetHeight)}px`;
}

function hideTip() {
  byId("tip").hidden = true;
  byId("cursor").hidden = true;
}

/** Has a screen reader say the tooltip. */
function speakTip() {
  const sentences = [...byId("tip").children].map(line => [...line.children].map(part => part.textContent).join(" ").trim());
  byId("spoken").textContent = sentences.join(". ");
}

/** A tooltip describes a place on the screen, so it goes when anything moves under it. @returns {Band} */
function tipBand() {
  addEventListener("scroll", hideTip, { capture: true, passive: true });
  addEventListener("pointerdown", hideTip, { capture: true });
  addEventListener("keydown", event => {
    if (event.key === "Escape") hideTip();
  });
  return { build() {}, draw: hideTip };
}

