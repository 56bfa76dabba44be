import { byId, el, show } from "./dom.js";
import { openFailures } from "./failures.js";
import { count } from "./format.js";

export function drawTotals(fleet) {
  const { viewer, machines, minions, keys, operations } = fleet;
  const up = minions.rows.filter((minion) => minion.up).length;
  const failed = openFailures(fleet).length;
  const total = (label, known, n, tone) => el("div", "", el("dt", "", label), el("dd", !known ? "dim" : n ? tone : "", known ? count(n) : "–"));
  show(byId("totals"),
    total("Machines", !viewer.pattern || machines.rows.length, machines.rows.length),
    total("Under way", fleet.hasHistory, operations.rows.filter((operation) => !operation.ended).length, "busy"),
    total("Failed", true, failed, "bad"),
    total("Minions up", viewer.presence, up),
    total("Minions down", viewer.keys, minions.rows.length - up, "warn"),
    total("Pending keys", viewer.keys, keys.rows.length, "warn"));
  document.title = `${failed ? `(${count(failed)} failed) ` : ""}Natron · ${viewer.master}`;
}
