// What the pages do beyond HTML: keys, filters, kept drafts, and parts that keep themselves up to date. All else works without this.
"use strict";

const POLL_MS = 1500;

// Keys

/** Where this tab keeps the row that was last in focus on this page. */
const placeName = `place ${location.pathname}${location.search}`;

const visibleStops = () => [...document.querySelectorAll("[data-stop]")].filter((stop) => !stop.closest("[hidden]"));

/** @param {Element} stop */
const nameOf = (stop) => stop.getAttribute("href") ?? stop.textContent;

/**
 * Remembers the entry, file or item that `event` happened in.
 * @param {Event} event
 */
function keepPlace(event) {
  const stop = event.target.closest?.("[data-kinds], .file")?.querySelector("[data-stop]");
  if (stop) sessionStorage.setItem(placeName, JSON.stringify({ name: nameOf(stop), index: visibleStops().indexOf(stop) }));
}

/**
 * Moves the focus by `step` from the remembered row. If that is gone, the row that took its place comes first.
 * @param {number} step
 */
function moveFocus(step) {
  const stops = visibleStops();
  const place = JSON.parse(sessionStorage.getItem(placeName)) ?? { index: 0 };
  const isThere = (stop) => nameOf(stop) === place.name;
  const current = stops[place.index] && isThere(stops[place.index]) ? place.index : stops.findIndex(isThere);
  const wanted = current < 0 ? place.index + Math.min(step, 0) : current + step;
  stops[Math.max(0, Math.min(wanted, stops.length - 1))]?.focus();
}

const actionsByKey = new Map([
  ["j", () => moveFocus(1)],
  ["k", () => moveFocus(-1)],
  ["d", () => document.getElementById("reason")?.focus()],
  ["/", () => document.querySelector(".filter input")?.focus()],
]);

document.addEventListener("focusin", keepPlace);
document.addEventListener("click", keepPlace);
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const isTyping = event.target.matches("input, textarea, select");
  const leaveField = () => event.target.blur();
  const action = isTyping ? event.key === "Escape" && leaveField : actionsByKey.get(event.key);
  if (action) {
    event.preventDefault();
    action();
  }
});

// Filters

/**
 * Shows only the rows beside `filter` that fit it. The tab remembers it, so that it outlasts a decision.
 * @param {HTMLElement} filter
 */
function startFilter(filter) {
  const [search, kind, count] = filter.children;
  const rows = [...filter.parentElement.querySelectorAll("[data-kinds]")];
  const name = `filter ${location.pathname}${location.search}`;
  const apply = () => {
    const words = search.value.normalize().toLowerCase().split(/\s+/).filter(Boolean);
    const isOn = words.length > 0 || kind.value !== "";
    const fits = (row) => {
      const text = row.textContent.normalize().toLowerCase();
      return row.dataset.kinds !== "" && (!kind.value || row.dataset.kinds.split(" ").includes(kind.value)) && words.every((word) => text.includes(word));
    };
    for (const row of rows) row.hidden = isOn && !fits(row);
    const all = rows.filter((row) => row.dataset.kinds);
    count.textContent = isOn ? `${all.filter((row) => !row.hidden).length} of ${all.length} are shown.` : "";
    sessionStorage.setItem(name, JSON.stringify([search.value, kind.value]));
  };
  [search.value, kind.value] = JSON.parse(sessionStorage.getItem(name)) ?? ["", ""];
  kind.selectedIndex = Math.max(kind.selectedIndex, 0);
  filter.addEventListener("input", () => {
    sessionStorage.removeItem(placeName);
    apply();
  });
  filter.hidden = false;
  apply();
}

document.querySelectorAll(".filter").forEach(startFilter);

// Drafts: a reason stays in its field until an action has used it, whatever is refused or started again meanwhile.

for (const field of document.querySelectorAll("[data-draft]")) {
  const name = `draft ${field.dataset.draft}`;
  field.value = localStorage.getItem(name) ?? field.value;
  field.addEventListener("input", () => localStorage.setItem(name, field.value));
}

function forgetUsedDraft() {
  const used = document.querySelector("[data-used-draft]");
  if (used) localStorage.removeItem(`draft ${used.dataset.usedDraft}`);
}

forgetUsedDraft();

// A page that the browser has kept for its Back button may show an entry that has been decided since.
addEventListener("pageshow", (event) => event.persisted && location.reload());

// Live parts

/**
 * The HTML at `address`, or else why there is none.
 * @param {string} address
 * @returns {Promise<{html?: string, fault?: string}>}
 */
async function fetchPart(address) {
  try {
    const reply = await fetch(address);
    const text = await reply.text();
    if (reply.ok) return { html: text };
    if (reply.status === 401) return { fault: "The server has been started again. Open its new URL." };
    const notice = new DOMParser().parseFromString(text, "text/html").querySelector(".notice");
    return { fault: `The server says: ${notice ? [...notice.children].map((line) => line.textContent).join(". ") : text}` };
  } catch {
    return { fault: "The server does not answer. If it was started again, open its new URL." };
  }
}

/**
 * Fills `part` from the address in its `data-live` again and again, until it says that it is over.
 * @param {HTMLElement} part
 */
async function keepLive(part) {
  const notice = Object.assign(document.createElement("p"), { className: "notice stale", role: "alert", hidden: true });
  part.before(notice);
  let shown = null;
  while (!part.querySelector("[data-over]")) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden) continue;
    const { html, fault } = await fetchPart(part.dataset.live);
    // New content would end a selection.
    const selection = getSelection();
    const isHeld = html !== shown && !selection.isCollapsed && selection.containsNode(part, true);
    notice.textContent = fault ? `This is no longer up to date. ${fault}` : "This is paused while text in it is selected.";
    notice.hidden = !fault && !isHeld;
    part.classList.toggle("paused", !notice.hidden);
    if (notice.hidden && html !== shown) {
      const focused = part.contains(document.activeElement) && document.activeElement.href;
      // The server has escaped all text in it.
      part.innerHTML = shown = html;
      const links = [...part.querySelectorAll("a")];
      (links.find((link) => link.autofocus) ?? links.find((link) => link.href === focused))?.focus({ preventScroll: true });
      forgetUsedDraft();
    }
  }
}

document.querySelectorAll("[data-live]").forEach(keepLive);
