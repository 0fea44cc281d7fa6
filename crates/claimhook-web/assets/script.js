// What the pages do beyond HTML: keys, and parts that keep themselves up to date. All else works without this.
"use strict";

const POLL_MS = 1500;

/**
 * Moves the focus by `step` among the entries, files or items of the page.
 * @param {number} step
 */
function moveFocus(step) {
  const stops = [...document.querySelectorAll("[data-stop]")];
  const current = stops.indexOf(document.activeElement);
  stops[current < 0 ? 0 : current + step]?.focus();
}

const actionsByKey = new Map([
  ["j", () => moveFocus(1)],
  ["k", () => moveFocus(-1)],
  ["d", () => document.getElementById("reason")?.focus()],
]);

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, textarea");
  const action = actionsByKey.get(event.key);
  if (action && !isTyping && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    action();
  }
});

/**
 * Fills `part` from the address in its `data-live` again and again, until it says that it is over.
 * @param {HTMLElement} part
 */
async function keepLive(part) {
  const warning = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
  warning.textContent = "This is no longer up to date, since the server does not answer. If it was started again, open its new URL.";
  let shown = null;
  while (!part.querySelector("[data-over]")) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden) continue;
    const html = await fetch(part.dataset.live).then((reply) => (reply.ok ? reply.text() : null)).catch(() => null);
    if (html === null) {
      if (!warning.isConnected) part.before(warning);
      continue;
    }
    warning.remove();
    // New content would take the focus from a link, and end a selection.
    const selection = getSelection();
    const isInUse = part.contains(document.activeElement) || (!selection.isCollapsed && part.contains(selection.anchorNode));
    if (html !== shown && !isInUse) {
      // The server has escaped all text in it.
      part.innerHTML = shown = html;
    }
  }
}

document.querySelectorAll("[data-live]").forEach(keepLive);
