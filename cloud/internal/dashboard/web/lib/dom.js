// Pages describe what they show, and render() changes only what differs, so that focus, selections and scroll positions outlast
// each refresh. A string is always text.

/** @typedef {{tag: string, attributes: Record<string, any>, children: View[], svg?: boolean}} Tag */
/** @typedef {Tag | Node | string | number | false | null | undefined} Leaf A Node is left as it is. */
/** @typedef {Leaf | ViewList} View */
/** @typedef {View[]} ViewList */

/** @type {WeakMap<Node, Tag>} */
const drawn = new WeakMap();

/**
 * Describes an element. `key` tells siblings apart, `style` is an object, and `onclick` and the like are functions.
 * @param {string} tag
 * @param {Record<string, any>} [attributes]
 * @param {...View} children
 * @returns {Tag}
 */
export function h(tag, attributes = {}, ...children) {
  return { tag, attributes, children };
}

/** @type {typeof h} */
export const svg = (tag, attributes = {}, ...children) => ({ tag, attributes, children, svg: true });

/**
 * Makes an element for a part that draws itself.
 * @param {string} className
 */
export function host(className) {
  return Object.assign(document.createElement("div"), { className });
}

/**
 * @param {Element} parent
 * @param {...View} children
 */
export function render(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, children);
  if (focused !== document.activeElement && focused instanceof HTMLElement && focused.isConnected) focused.focus({ preventScroll: true });
}

/** @type {(view: View) => Leaf[]} */
const leaves = (view) => (Array.isArray(view) ? view.flatMap(leaves) : [view]);

/**
 * @param {Leaf} leaf
 * @returns {leaf is Tag}
 */
const isTag = (leaf) => typeof leaf === "object" && leaf !== null && !(leaf instanceof Node);

/** @type {(parent: Element, children: View[]) => void} */
function patchChildren(parent, children) {
  const old = [...parent.childNodes];
  const keyed = new Map(old.map((node) => [drawn.get(node)?.attributes.key, node]));
  const unkeyed = old.filter((node) => drawn.get(node)?.attributes.key === undefined).values();
  const nodes = leaves(children).map((leaf) => {
    const key = isTag(leaf) ? leaf.attributes.key : undefined;
    const node = key === undefined ? unkeyed.next().value : keyed.get(key);
    keyed.delete(key);
    return patch(node, leaf);
  });
  const kept = new Set(nodes);
  for (const node of old) if (!kept.has(node)) node.remove();
  let place = parent.firstChild;
  for (const node of nodes) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/** @type {(node: Node | undefined, leaf: Leaf) => Node} */
function patch(node, leaf) {
  if (leaf instanceof Node) return leaf;
  if (!isTag(leaf)) {
    // What is left out still holds its place, so that its siblings keep theirs.
    const text = leaf === false ? "" : String(leaf ?? "");
    if (!(node instanceof Text)) return new Text(text);
    if (node.data !== text) node.data = text;
    return node;
  }
  const was = node && drawn.get(node);
  const reused = was?.tag === leaf.tag;
  const element = reused ? /** @type {HTMLElement} */ (node) : create(leaf);
  const before = reused ? was.attributes : {};
  patchChildren(element, leaf.children);
  for (const name of Object.keys({ ...before, ...leaf.attributes })) {
    if (name !== "key") setAttribute(element, name, before[name], leaf.attributes[name]);
  }
  drawn.set(element, leaf);
  return element;
}

/** @param {Tag} leaf */
function create({ tag, svg }) {
  return svg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

/** @type {(element: HTMLElement | SVGElement, name: string, was: any, value: any) => void} */
function setAttribute(element, name, was, value) {
  if (name === "style") {
    for (const property of Object.keys({ ...was, ...value })) element.style.setProperty(property, value?.[property] ?? "");
  } else if (name.startsWith("on") || name === "checked" || (name === "value" && element.localName !== "option")) {
    if (Reflect.get(element, name) !== value) Reflect.set(element, name, value ?? null);
  } else if (value !== was) {
    if (value === false || value === undefined || value === null) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
}
