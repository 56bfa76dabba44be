// The details of one row, beside the page.
import { byId, el, show } from "./dom.js";

let redraw = null;

export function openDrawer(title, ...parts) {
  redraw = null;
  show(byId("drawer-title"), title);
  byId("drawer-body").replaceChildren(...parts.filter(Boolean));
  byId("drawer").showModal();
}

// openLiveDrawer draws its parts again whenever the fleet changes.
export function openLiveDrawer(title, parts) {
  openDrawer(title);
  redraw = (fleet) => show(byId("drawer-body"), ...parts(fleet));
  document.dispatchEvent(new Event("redraw"));
}

export function updateDrawer(fleet) {
  if (byId("drawer").open) redraw?.(fleet);
}

// later returns a node that fills itself with what the master answers.
export function later(answer, draw) {
  const node = el("div", "result", el("p", "dim", "Loading…"));
  answer.then(draw).catch((error) => [el("p", "bad", error.message)]).then((parts) => node.replaceChildren(...parts.filter(Boolean)));
  return node;
}

byId("drawer-close").addEventListener("click", () => byId("drawer").close());
byId("drawer").addEventListener("click", (event) => event.target === event.currentTarget && event.target.close());
