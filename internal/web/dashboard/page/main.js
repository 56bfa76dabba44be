import { byId, show, status } from "./dom.js";
import { updateDrawer } from "./drawer.js";
import { drawEvents } from "./events.js";
import { drawFailures } from "./failures.js";
import { Fleet } from "./fleet.js";
import { clock } from "./format.js";
import { drawJobs } from "./jobs.js";
import { drawMachines } from "./machines.js";
import { follow, hasSession, signIn, signOut } from "./master.js";
import { drawMinions } from "./minions.js";
import { drawTimeline } from "./timeline.js";
import { drawTotals } from "./totals.js";

// Each part of the page, with the parts of a frame that it shows. "tick" moves the bars.
const PARTS = [
  [drawTotals, "machines", "minions", "keys", "operations"],
  [drawFailures, "machines", "operations"],
  [drawTimeline, "operations", "tick"],
  [drawMachines, "machines", "minions"],
  [drawMinions, "machines", "minions", "keys"],
  [drawJobs, "jobs"],
  [drawEvents, "events"],
];
const THEMES = ["system", "light", "dark"];

let fleet = null;
let lostAt = null;
const changed = new Set();

// redraw gathers changes until the next paint, which for a hidden tab is when it shows again.
function redraw(...names) {
  if (changed.size === 0) requestAnimationFrame(draw);
  for (const name of names) changed.add(name);
}

function draw() {
  const names = new Set(changed);
  changed.clear();
  if (!fleet) return;
  byId("board").hidden = false;
  for (const [drawPart, ...shown] of PARTS) {
    if (["viewer", "history", ...shown].some((name) => names.has(name))) drawPart(fleet);
  }
  updateDrawer(fleet);
}

function notify(text) {
  byId("notice").hidden = !text;
  show(byId("notice-text"), text);
}

function greet({ name, role, pattern, master }) {
  fleet = new Fleet();
  show(byId("master"), master);
  show(byId("viewer"), name === role ? name : `${name} · ${role} ${pattern ?? ""}`);
  show(byId("link"), status("good", "Live"));
  byId("sign-out").hidden = false;
  byId("board").classList.remove("stale");
  if (lostAt) notify(`The master was out of reach from ${clock(lostAt)} to ${clock(Date.now())}. Everything has been read again.`);
  lostAt = null;
}

function onFrame(frame) {
  if (frame.viewer) greet(frame.viewer);
  if (frame.gap) notify("Some events expired before this page could read them, so the counts of jobs may be short.");
  redraw(...fleet.apply(frame));
  if (document.hidden && (frame.machines || frame.operations)) drawTotals(fleet);
}

function onLost() {
  lostAt ??= Date.now();
  show(byId("link"), status("bad", "Offline"));
  byId("board").classList.add("stale");
  notify(`Lost the master at ${clock(lostAt)}, so this page is out of date. Trying again…`);
}

function showGate(reason) {
  fleet = null;
  for (const id of ["board", "drawer", "sign-out", "notice"]) byId(id).remove();
  for (const id of ["master", "viewer", "link"]) show(byId(id));
  document.title = "Natron";
  byId("gate").hidden = false;
  show(byId("gate-reason"), reason);
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("theme", theme);
  show(byId("theme"), `Theme: ${theme}`);
}

async function start() {
  const secret = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  let refusal = "";
  if (secret) await signIn(secret).catch((error) => (refusal = error.message));
  if (!hasSession()) return showGate(refusal);
  // The session from before may be another credential's, so a refused link is not passed over in silence.
  if (refusal) notify(`${refusal} You are still signed in as before.`);
  const ended = await follow(onFrame, onLost);
  showGate(refusal || ended);
}

setTheme(document.documentElement.dataset.theme);
byId("theme").addEventListener("click", () => setTheme(THEMES[(THEMES.indexOf(document.documentElement.dataset.theme) + 1) % THEMES.length]));
byId("dismiss").addEventListener("click", () => notify(""));
byId("sign-out").addEventListener("click", () => signOut().then(() => location.reload()));
document.addEventListener("redraw", () => redraw("drawer"));
// A link pasted into this tab changes only the fragment, and signing in or out in another changes the key.
addEventListener("hashchange", () => location.reload());
addEventListener("storage", (event) => event.key === "key" && location.reload());
setInterval(() => fleet && !lostAt && fleet.operations.rows.some((operation) => !operation.ended) && redraw("tick"), 250);
start();
