import { byId, el, facts, span, status } from "./dom.js";
import { later, openDrawer } from "./drawer.js";
import { clock, count, duration, moment } from "./format.js";
import { LOADING, Panel, outside } from "./list.js";
import { read } from "./master.js";

let viewer;

function tally({ total, succeeded, failed, blind }) {
  const of = total ? ` of ${count(total)}` : "";
  if (blind) return span("dim", `sent to ${count(total)}`);
  if (failed) return status("bad", `${count(failed)}${of} failed`);
  return succeeded >= total ? status("good", `${count(succeeded)} ok`) : status("busy", `${count(succeeded)}${of}`);
}

const tones = { failed: "bad", "no answer": "dim", ok: "good", changed: "busy", "would change": "warn" };
const verdict = (text) => status(tones[text], text);

function state({ id, fun, name, verdict: said, milliseconds, detail }) {
  const node = el("details", "",
    el("summary", "", verdict(said), span("name", id), span("dim extra", fun), span("number dim extra", duration(milliseconds))),
    el("pre", "", name === id ? detail : `${name}\n${detail}`));
  node.open = said === "failed";
  return node;
}

// result shows what one minion returned.
export function result(kind, jid, id) {
  if (!viewer.results) return el("p", "dim", "Arguments and results need the role operate.");
  return later(read("result", { kind, jid, id }), ({ states, summary, text }) => [
    el("h3", "", `Result of ${id} `, span("dim", summary)),
    states ? el("div", "states", ...states.map(state)) : el("pre", "", text),
  ]);
}

function answers(job, { args, answers: rows }) {
  const shown = el("div", "result");
  const open = ({ id, verdict: said }) => shown.replaceChildren(said === "no answer" ? el("p", "dim", `${id} has not answered.`) : result(job.kind, job.id, id));
  const root = el("section", "panel answers",
    el("header", "", el("h3", "", "Answers"), span("count"), Object.assign(el("input", "push"), { type: "search", placeholder: "Filter", ariaLabel: "Filter answers" })),
    Object.assign(el("div", "list"), { ariaLabel: "Answers" }));
  const panel = new Panel(root, {
    cells: (row) => [span("name", row.id), verdict(row.verdict), span("dim", row.summary)],
    text: (row) => `${row.id} ${row.verdict} ${row.summary}`,
    open,
  });
  panel.set(rows, ["The job had no minion."]);
  if (rows.length) open(rows[0]);
  return [facts(["Arguments", args && span("mono", args)]), root, shown];
}

const panel = new Panel(byId("jobs"), {
  cells: (job) => [span("name", job.fun), span("dim", job.target), tally(job), span("number dim extra", clock(job.at))],
  text: (job) => [job.fun, job.target, job.user, job.id, job.failed ? "failed" : ""].join(" "),
  open: (job) => openDrawer(job.fun,
    facts(["Job", span("mono", job.id)], ["Target", job.target], ["Asked by", job.user], ["Began", moment(job.at)]),
    viewer.results ? later(read("job", { kind: job.kind, jid: job.id }), (found) => answers(job, found)) : result()),
});

export function drawJobs(fleet) {
  viewer = fleet.viewer;
  const none = viewer.pattern ? outside(viewer, "job so far") : ["No job has run lately.", "natron exec '*' test.ping"];
  panel.set(fleet.jobs.rows, fleet.hasHistory ? none : LOADING);
}
