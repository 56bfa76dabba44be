import { byId, command, el, facts, show, span, status } from "./dom.js";
import { DAY, clock, count, words } from "./format.js";

const SHOWN = 2;

export function failureCard(name, failure, at) {
  return el("article", "failure",
    el("h3", "", status("bad", `${name} failed while ${words(failure.phase)}`), " ", at && span("dim", clock(at))),
    facts(
      ["Cause", span("cause", failure.cause)],
      ["Still exists", failure.remaining?.join(", ")],
      ["Next step", span("", failure.next, " ", failure.command && command(failure.command))]));
}

// openFailures lists those that nothing has dealt with since, newest first.
export function openFailures(fleet) {
  const latest = new Map();
  for (const operation of fleet.operations.rows) {
    const other = latest.get(operation.name);
    if (!operation.cleanup && !(other?.steps[0].at > operation.steps[0].at)) latest.set(operation.name, operation);
  }
  const recorded = fleet.machines.rows.filter((machine) => machine.failure && machine.state === "failed");
  // A create that made nothing leaves no record, and would otherwise stay here for a month.
  const unrecorded = [...latest.values()].filter((o) => o.failure && !fleet.machines.get(o.name) && fleet.now - o.ended < DAY);
  return [
    ...recorded.map(({ id, failure }) => ({ name: id, failure, at: latest.get(id)?.ended })),
    ...unrecorded.map(({ name, failure, ended }) => ({ name, failure, at: ended })),
  ].sort((a, b) => (b.at ?? 0) - (a.at ?? 0));
}

export function drawFailures(fleet) {
  const failures = openFailures(fleet);
  const more = failures.length - SHOWN;
  byId("failures").hidden = failures.length === 0;
  show(byId("failures"),
    ...failures.slice(0, SHOWN).map(({ name, failure, at }) => failureCard(name, failure, at)),
    more > 0 && el("p", "dim", `${count(more)} more failed. Choose Failed in the timeline to list them.`));
}
