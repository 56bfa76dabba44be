// What the page knows of the fleet. The master works it out, and sends the rows that change.
import { naturally } from "./format.js";

const KEPT_EVENTS = 20_000;

class Table {
  #order;
  #rows = new Map();
  #sorted = [];

  constructor(order) {
    this.#order = order;
  }

  apply({ put = [], drop = [] }) {
    for (const id of drop) this.#rows.delete(id);
    for (const row of put) this.#rows.set(row.id, row);
    this.#sorted = null;
  }

  get(id) {
    return this.#rows.get(id);
  }

  get rows() {
    if (!this.#sorted) {
      this.#sorted = [...this.#rows.values()].sort(this.#order);
      // Kept in order, the rows cost one pass to sort after a small change.
      this.#rows = new Map(this.#sorted.map((row) => [row.id, row]));
    }
    return this.#sorted;
  }
}

const byName = (a, b) => naturally(a.id, b.id);
const second = (operation) => Math.floor(operation.steps[0].at / 1000);

export class Fleet {
  viewer = null;
  // Timeline, jobs and events come a moment after the rest.
  hasHistory = false;
  machines = new Table((a, b) => !a.failure - !b.failure || byName(a, b));
  minions = new Table((a, b) => a.up - b.up || byName(a, b));
  keys = new Table(byName);
  operations = new Table((a, b) => second(b) - second(a) || naturally(a.name, b.name));
  jobs = new Table((a, b) => b.at - a.at);
  // Newest first.
  events = [];
  #clockOffset = 0;

  // apply takes a frame, and returns the names of the parts that it changed.
  apply(frame) {
    this.viewer ??= frame.viewer;
    this.hasHistory ||= frame.history;
    this.#clockOffset = frame.now - Date.now();
    for (const name of ["machines", "minions", "keys", "operations", "jobs"]) {
      if (frame[name]) this[name].apply(frame[name]);
    }
    if (frame.events) this.events = frame.events.reverse().concat(this.events).slice(0, KEPT_EVENTS);
    return Object.keys(frame);
  }

  // now is the master's time, which the browser's need not be.
  get now() {
    return Date.now() + this.#clockOffset;
  }
}
