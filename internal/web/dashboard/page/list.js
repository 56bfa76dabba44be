// A list of any length, of which only the rows in view exist. It is one stop for the Tab key.
import { command, el, show } from "./dom.js";
import { count, matcher } from "./format.js";

const ROW = 28;
const SPARE_ROWS = 4;
let rowsMade = 0;

export class List {
  #box;
  #view;
  #sizer = el("div");
  #rows = [];
  #nodes = new Map();
  #activeId = null;

  // view has cells(row) and open(row), and perhaps failed(row) and prepare(rowsInView).
  constructor(box, view) {
    this.#box = box;
    this.#view = view;
    box.role = "listbox";
    box.tabIndex = 0;
    box.append(this.#sizer);
    box.addEventListener("scroll", () => this.draw());
    box.addEventListener("keydown", (event) => this.#press(event));
    box.addEventListener("focus", () => box.matches(":focus-visible") && this.#activate(this.#activeIndex()));
    new ResizeObserver(() => this.draw()).observe(box);
  }

  // set keeps a scrolled list on the same row, however many arrive above it.
  set(rows) {
    const top = this.#box.scrollTop;
    const was = Math.floor(top / ROW);
    const anchor = top > 0 ? this.#rows[was]?.id : undefined;
    const activeInView = this.#rows.slice(was, Math.ceil((top + this.#box.clientHeight) / ROW)).some((row) => row.id === this.#activeId);
    this.#rows = rows;
    this.#sizer.style.height = `${rows.length * ROW}px`;
    const is = anchor === undefined ? -1 : rows.findIndex((row) => row.id === anchor);
    if (is >= 0 && is !== was) this.#box.scrollTop = top + (is - was) * ROW;
    // The keyboard's row stays in view, unless the user has scrolled away from it.
    if (this.#box.matches(":focus-visible") && activeInView) this.#activate(this.#activeIndex());
    else this.draw();
  }

  draw() {
    const top = Math.floor(this.#box.scrollTop / ROW);
    const bottom = Math.ceil((this.#box.scrollTop + this.#box.clientHeight) / ROW);
    const first = Math.max(top - SPARE_ROWS, 0);
    this.#view.prepare?.(this.#rows.slice(top, bottom));
    const drawn = new Map(this.#rows.slice(first, bottom + SPARE_ROWS).map((row, i) => [row.id, this.#drawRow(row, first + i)]));
    for (const [id, node] of this.#nodes) {
      if (!drawn.has(id)) node.remove();
    }
    [...drawn.values()].forEach((node, i) => {
      if (this.#sizer.children[i] !== node) this.#sizer.insertBefore(node, this.#sizer.children[i] ?? null);
    });
    this.#nodes = drawn;
    this.#box.setAttribute("aria-activedescendant", drawn.get(this.#activeId)?.id ?? "");
  }

  #drawRow(row, index) {
    const node = this.#nodes.get(row.id) ?? Object.assign(el("div", "row"), { id: `row-${++rowsMade}`, role: "option" });
    node.classList.toggle("failed", Boolean(this.#view.failed?.(row)));
    node.style.top = `${index * ROW}px`;
    Object.assign(node, { ariaPosInSet: index + 1, ariaSetSize: this.#rows.length, ariaSelected: row.id === this.#activeId });
    node.onclick = () => {
      this.#activeId = row.id;
      this.draw();
      this.#view.open(row);
    };
    show(node, ...this.#view.cells(row));
    return node;
  }

  #activeIndex() {
    const index = this.#rows.findIndex((row) => row.id === this.#activeId);
    return index >= 0 ? index : Math.ceil(this.#box.scrollTop / ROW);
  }

  #activate(wanted) {
    const box = this.#box;
    const index = Math.max(Math.min(wanted, this.#rows.length - 1), 0);
    box.scrollTop = Math.min(Math.max(box.scrollTop, (index + 1) * ROW - box.clientHeight), index * ROW);
    this.#activeId = this.#rows[index]?.id ?? null;
    this.draw();
  }

  #press(event) {
    const at = this.#activeIndex();
    const page = Math.floor(this.#box.clientHeight / ROW);
    const to = { ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + page, PageUp: at - page, Home: 0, End: Infinity }[event.key];
    if (to !== undefined) this.#activate(to);
    else if ((event.key === "Enter" || event.key === " ") && this.#rows[at]) this.#view.open(this.#rows[at]);
    else return;
    event.preventDefault();
  }
}

// Panel is a list with a count, a filter, and words for when it is empty.
export class Panel {
  #root;
  #view;
  #list;
  #empty = el("div", "empty");
  #last = null;

  // view also has text(row), which the filter searches, and perhaps keep(row).
  constructor(root, view) {
    this.#root = root;
    this.#view = view;
    this.#list = new List(root.querySelector(".list"), view);
    root.querySelector(".list").after(this.#empty);
    root.querySelector("header").addEventListener("input", () => this.refilter());
  }

  refilter() {
    this.#root.querySelector(".list").scrollTop = 0;
    if (this.#last) this.set(...this.#last);
  }

  // set shows rows or, if there are none, a sentence and perhaps a command.
  set(all, [sentence, toRun]) {
    this.#last = [all, [sentence, toRun]];
    const filter = this.#root.querySelector("input")?.value ?? "";
    const matches = matcher(filter);
    const rows = all.filter((row) => (this.#view.keep?.(row) ?? true) && (!filter || matches(this.#view.text(row))));
    const empty = rows.length === 0;
    show(this.#root.querySelector("header .count"), all.length > 0 && (rows.length < all.length ? `${count(rows.length)} of ${count(all.length)}` : count(all.length)));
    show(this.#empty, empty && el("p", "", all.length ? "Nothing fits the filter." : sentence), !all.length && toRun && command(toRun));
    this.#root.classList.toggle("is-empty", empty);
    this.#empty.hidden = !empty;
    this.#root.querySelector(".list").hidden = empty;
    this.#list.set(rows);
  }
}

export const LOADING = ["Loading…"];

// outside is what an empty panel says to a credential that may not see its rows.
export const outside = (viewer, what) => [`This credential watches ${viewer.pattern}, which shows no ${what}.`];
