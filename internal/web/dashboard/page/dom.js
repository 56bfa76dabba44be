// Every element of the page is made here, and strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

export const span = (className, ...children) => el("span", className, ...children);
export const status = (tone, text) => span(`status ${tone}`, text);
export const command = (text) => el("code", "command", text);

// facts lists the pairs of label and value that have a value.
export function facts(...pairs) {
  return el("dl", "facts", ...pairs.flatMap(([label, value]) => (value ? [el("dt", "", label), el("dd", "", value)] : [])));
}

// show replaces a node's children only if they differ, which keeps a selection and spares a screen reader.
export function show(node, ...children) {
  const fresh = [...el("div", "", ...children).childNodes];
  const same = fresh.length === node.childNodes.length && fresh.every((child, i) => child.isEqualNode(node.childNodes[i]));
  if (!same) node.replaceChildren(...fresh);
}
