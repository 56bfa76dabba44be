import { byId, el, facts, show, span } from "./dom.js";
import { openLiveDrawer } from "./drawer.js";
import { failureCard } from "./failures.js";
import { count, moment, naturally, words } from "./format.js";
import { Panel, outside } from "./list.js";
import { presence } from "./minions.js";
import { phaseStatus } from "./timeline.js";

let fleet;

// Facet counts the machines by one field, with a button for each value.
class Facet {
  chosen = null;
  #buttons = new Map();

  constructor(field, label) {
    this.field = field;
    this.node = Object.assign(el("div", "", span("", label)), { role: "group", ariaLabel: label });
    byId("facets").append(this.node);
  }

  #valueOf = (machine) => machine[this.field] ?? "unknown";
  keeps = (machine) => this.chosen === null || this.#valueOf(machine) === this.chosen;

  draw(machines) {
    const groups = Map.groupBy(machines, this.#valueOf);
    if (!groups.has(this.chosen)) this.chosen = null;
    for (const [value, button] of this.#buttons) {
      if (groups.has(value)) continue;
      button.remove();
      this.#buttons.delete(value);
    }
    [...groups.keys()].sort(naturally).forEach((value, i) => {
      const button = this.#buttons.get(value) ?? this.#add(value, i);
      button.ariaPressed = value === this.chosen;
      show(button, words(value), " ", span("count", count(groups.get(value).length)));
    });
  }

  #add(value, index) {
    const button = el("button");
    button.addEventListener("click", () => {
      this.chosen = this.chosen === value ? null : value;
      this.draw(fleet.machines.rows);
      panel.refilter();
    });
    this.#buttons.set(value, button);
    this.node.children[index].after(button);
    return button;
  }
}

const facets = [new Facet("provider", "Provider"), new Facet("state", "State"), new Facet("arch", "Arch")];

function minionOf(machine) {
  const minion = fleet.minions.get(machine.minion);
  return minion && presence(minion);
}

function details(machine) {
  return [
    machine.failure && failureCard(machine.id, machine.failure),
    facts(
      ["State", phaseStatus(machine.state)], ["Provider", `${machine.provider} (${machine.driver})`], ["Profile", machine.profile],
      ["Zone", machine.zone], ["Size", machine.size], ["Architecture", machine.arch], ["Address", machine.address],
      ["Minion", machine.minion], ["Connection", minionOf(machine)], ["Last operation", machine.at && moment(machine.at)]),
  ];
}

const panel = new Panel(byId("machines"), {
  cells: (m) => [
    span("name", m.id), phaseStatus(m.state), span("", m.provider), span("dim extra", m.size), span("dim extra", m.arch),
    span("dim extra", m.address), span("extra", minionOf(m)),
  ],
  failed: (machine) => machine.state === "failed",
  text: (m) => [m.id, words(m.state), m.provider, m.profile, m.zone, m.size, m.arch, m.address].join(" "),
  keep: (machine) => facets.every((facet) => facet.keeps(machine)),
  open: (machine) => openLiveDrawer(machine.id, (now) => details(now.machines.get(machine.id) ?? { ...machine, state: "destroyed" })),
});

export function drawMachines(latest) {
  fleet = latest;
  for (const facet of facets) facet.draw(fleet.machines.rows);
  const none = fleet.viewer.pattern ? outside(fleet.viewer, "machine's whole life") : ["Natron has made no machine yet. This makes one on the master's own host:", "natron cloud -p local box1"];
  panel.set(fleet.machines.rows, none);
}
