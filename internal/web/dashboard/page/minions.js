import { byId, command, el, facts, span, status } from "./dom.js";
import { later, openDrawer } from "./drawer.js";
import { Panel, outside } from "./list.js";
import { read } from "./master.js";

let machineOf = new Map();
let viewer;

export const presence = (minion) => (minion.up ? status("good", "up") : status("warn", "down"));

function grains({ assigned, reported }) {
  return [
    el("h3", "", "Grains that the master assigned"), assigned ? el("pre", "", assigned) : el("p", "dim", "None"),
    el("h3", "", "Grains that it last reported"), reported ? el("pre", "", reported) : el("p", "dim", "It has never connected."),
  ];
}

const minions = new Panel(byId("minions"), {
  cells: (minion) => [span("name", minion.id), span("dim", machineOf.get(minion.id)?.profile), presence(minion)],
  text: (minion) => `${minion.id} ${machineOf.get(minion.id)?.profile ?? ""} ${minion.up ? "up" : "down"}`,
  open: (minion) => openDrawer(minion.id,
    facts(["Connection", presence(minion)], ["Machine", machineOf.get(minion.id)?.id]),
    viewer.results ? later(read("grains", { id: minion.id }), grains) : el("p", "dim", "Grains need the role operate.")),
});

const keys = new Panel(byId("keys"), {
  cells: (key) => [span("name", key.id), span("mono dim", key.fingerprint)],
  text: (key) => key.id,
  open: (key) => openDrawer(key.id, facts(
    ["State", status("warn", "pending")], ["Fingerprint", span("mono", key.fingerprint)],
    ["Compare", "The minion logs its fingerprint while it waits."], ["Accept", command(key.command)])),
});

export function drawMinions(fleet) {
  viewer = fleet.viewer;
  machineOf = new Map(fleet.machines.rows.map((machine) => [machine.minion, machine]));
  const none = viewer.keys ? ["No minion yet. A create adds one, and so does a join token:", "natron key --token"] : ["No minion is connected."];
  minions.set(fleet.minions.rows, viewer.presence ? none : outside(viewer, "presence"));
  keys.set(fleet.keys.rows, [viewer.keys ? "No key is waiting." : "Keys need the role operate."]);
}
