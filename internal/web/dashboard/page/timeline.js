// Each operation's phases as bars. All start at the left edge, so that a slow one sticks out.
import { byId, el, facts, show, span, status } from "./dom.js";
import { openLiveDrawer } from "./drawer.js";
import { failureCard } from "./failures.js";
import { clock, duration, moment, words } from "./format.js";
import { LOADING, Panel, outside } from "./list.js";

const TICKS = 4;
const TICK_SECONDS = [0.25, 0.5, 1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600, 900, 1800, 3600];
const CHOICES = { all: () => true, running: (o) => !o.ended, slow: isSlow, failed: (o) => Boolean(o.failure) };

const axis = byId("axis");
const choice = byId("timeline").querySelector("select");
let fleet;
let scale;
let usual = new Map();

const took = (operation) => Math.max((operation.ended ?? fleet.now) - operation.steps[0].at, 0);
const phaseOf = (operation) => operation.steps.at(-1).phase;
const kindOf = (operation) => `${operation.steps[0].phase} ${operation.provider} ${operation.profile}`;

// An operation is slow at twice the median of its profile, and ten seconds over it.
function isSlow(operation) {
  const median = usual.get(kindOf(operation));
  return took(operation) > Math.max(2 * median, median + 10_000);
}

function medians(operations) {
  const groups = Map.groupBy(operations.filter((o) => o.ended && !o.failure), kindOf);
  return new Map([...groups].map(([kind, all]) => [kind, all.map(took).sort((a, b) => a - b)[(all.length - 1) >> 1]]));
}

function spans(operation) {
  const { steps, ended, failure } = operation;
  return (ended ? steps.slice(0, -1) : steps).map(({ phase, at }, i, all) => ({
    phase, from: at - steps[0].at, length: Math.max((steps[i + 1]?.at ?? fleet.now) - at, 0), broken: failure && i === all.length - 1,
  }));
}

function bar({ phase, length, broken }, whole) {
  const node = el("i", `bar ${broken ? "broken" : phase}`, span("", phase === "waiting_for_ssh" ? "ssh" : phase));
  node.dataset.phase = phase;
  node.style.width = `${((100 * length) / whole).toFixed(1)}%`;
  return node;
}

export function phaseStatus(phase) {
  const tone = { created: "good", adopted: "good", destroyed: "dim", failed: "bad" }[phase] ?? "busy";
  return status(tone, words(phase));
}

function cells(operation) {
  const parts = spans(operation);
  const track = span("track", ...parts.map((part) => bar(part, scale)));
  Object.assign(track, { role: "img", ariaLabel: parts.map(({ phase, length }) => `${words(phase)} ${duration(length)}`).join(", ") });
  const slow = isSlow(operation);
  const time = parts.length ? duration(took(operation)) : "";
  return [
    span("name", operation.name),
    span("", phaseStatus(phaseOf(operation)), slow && operation.ended && !operation.failure && span("warn", " · slow")),
    track,
    span(slow ? "number status warn" : "number", time),
    span("number dim extra", clock(operation.steps[0].at)),
  ];
}

function fitAxis(inView) {
  const longest = Math.max(0, ...inView.map(took)) / 1000;
  const tick = 1000 * (TICK_SECONDS.find((seconds) => seconds * TICKS >= longest) ?? Math.ceil(longest / TICKS / 3600) * 3600);
  scale = tick * TICKS;
  show(axis, ...Array.from({ length: TICKS }, (_, i) => span("", i ? duration(i * tick) : "0")));
}

function details(operation) {
  const whole = took(operation) || 1;
  return [
    operation.failure && failureCard(operation.name, operation.failure, operation.ended),
    facts(
      ["Phase", phaseStatus(phaseOf(operation))], ["Waiting for", operation.waiting], ["Profile", operation.profile],
      ["Provider", operation.provider], ["Began", moment(operation.steps[0].at)],
      ["Slow", isSlow(operation) && `Others took about ${duration(usual.get(kindOf(operation)))}.`],
      ["Notices", operation.notices?.join("\n")]),
    el("div", "phases", ...spans(operation).map((part) => {
      const drawn = bar(part, whole);
      drawn.style.marginLeft = `${((100 * part.from) / whole).toFixed(1)}%`;
      return el("div", "", span("dim", words(part.phase)), span("track", drawn), span("number", duration(part.length)));
    })),
  ];
}

const panel = new Panel(byId("timeline"), {
  cells,
  prepare: fitAxis,
  failed: (operation) => operation.failure,
  text: (o) => `${o.name} ${o.profile} ${o.provider} ${words(phaseOf(o))}`,
  keep: (operation) => CHOICES[choice.value](operation),
  open: (operation) => openLiveDrawer(operation.name, (now) => details(now.operations.get(operation.id) ?? operation)),
});

export function drawTimeline(latest) {
  fleet = latest;
  usual = medians(fleet.operations.rows);
  const none = fleet.viewer.pattern ? outside(fleet.viewer, "create so far") : ["Each create shows here, phase by phase, as it happens.", "natron cloud -m fleet.map -P"];
  panel.set(fleet.operations.rows, fleet.hasHistory ? none : LOADING);
}
