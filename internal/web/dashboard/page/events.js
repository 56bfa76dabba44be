import { byId, el, facts, span } from "./dom.js";
import { openDrawer } from "./drawer.js";
import { clock, moment } from "./format.js";
import { result } from "./jobs.js";
import { LOADING, Panel, outside } from "./list.js";

let fleet;
let paused = false;

const panel = new Panel(byId("events"), {
  cells: (event) => [span("dim number", clock(event.at)), span("mono", event.tag), span(event.failed ? "status bad extra" : "dim extra", event.summary)],
  text: (event) => `${event.tag} ${event.summary}`,
  open: (event) => openDrawer(event.tag,
    facts(["Time", moment(event.at)], ["Summary", event.summary]),
    event.minion ? result("job", event.jid, event.minion) : event.data && el("pre", "", event.data)),
});

export function drawEvents(latest) {
  fleet = latest;
  const none = fleet.viewer.pattern ? outside(fleet.viewer, "event so far") : ["Nothing has happened lately."];
  if (!paused) panel.set(fleet.events, fleet.hasHistory ? none : LOADING);
}

byId("pause").addEventListener("click", () => {
  byId("pause").ariaPressed = paused = !paused;
  drawEvents(fleet);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input") || document.querySelector("dialog[open], #gate:not([hidden])")) return;
  event.preventDefault();
  byId("events").querySelector("input").focus();
});
