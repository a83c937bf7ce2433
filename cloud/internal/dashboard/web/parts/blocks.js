// What pages are made of.
import { h } from "../lib/dom.js";
import { address } from "../lib/route.js";
import { icon } from "./icons.js";

/** @typedef {import("../lib/dom.js").View} View */
/** @typedef {"good" | "warn" | "bad" | "idle"} Tone Each has an icon of its own, so that colour is never the only sign. */

/** @type {(title: View, about?: View, ...actions: View[]) => View} */
export function heading(title, about, ...actions) {
  return h("div", { class: "heading" }, h("div", {}, h("h1", {}, title), about && h("p", {}, about)), h("div", { class: "row" }, actions));
}

/** @type {(title: View, aside: View, ...body: View[]) => View} */
export function card(title, aside, ...body) {
  return h("section", { class: "card" }, h("header", {}, h("h2", {}, title), h("div", { class: "row muted" }, aside)), body);
}

/** @type {(label: string, value: View, note?: View, gauge?: View) => View} */
export function tile(label, value, note, gauge) {
  return h("div", { class: "tile" }, h("dt", {}, label), h("dd", { class: "figure" }, value), h("dd", { class: "note" }, gauge, note));
}

/** @type {(...tiles: View[]) => View} */
export const tiles = (...all) => h("dl", { class: "tiles" }, all);

/** @type {(whole: number, ...parts: [Tone | "accent", number][]) => View} A bar. Its figures must stand beside it as text. */
export function meter(whole, ...parts) {
  const width = (/** @type {number} */ part) => `${Math.min(100, (100 * part) / whole)}%`;
  const bars = parts.map(([tone, part]) => part > 0 && whole > 0 && h("span", { class: tone, style: { width: width(part) } }));
  return h("span", { class: "meter", "aria-hidden": "true" }, bars);
}

/** @type {(tone: Tone, text: string) => View} */
export const status = (tone, text) => h("span", { class: `status ${tone}` }, icon(tone), h("span", {}, text));

/** @type {(tone: Tone, ...body: View[]) => View} */
export function notice(tone, ...body) {
  return h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, icon(tone), h("div", {}, body));
}

/** @type {(texts: string[]) => View} */
export const tags = (texts) =>
  texts.length > 0 &&
  h(
    "span",
    { class: "tags" },
    texts.map((text) => h("span", { class: "tag" }, text)),
  );

/** @type {(...pairs: [string, View][]) => View} Leaves out those with no value. */
export function facts(...pairs) {
  return h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => !!value && h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** @type {(title: string, advice?: View, ...commands: string[]) => View} */
export function empty(title, advice, ...commands) {
  return h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, advice), commands.length > 0 && h("pre", {}, commands.join("\n")));
}

export const loading = () => h("p", { class: "loading", role: "status" }, "Loading…");

/** @type {(section: string, name: string) => View} */
export const link = (section, name) => h("a", { href: address(section, name) }, name);

/** @type {(section: string, label: string, name: string) => View} A title under another page. */
export const trail = (section, label, name) => [h("a", { class: "parent", href: address(section) }, label), h("span", {}, name)];

/** @type {(text: string) => View} Shows `code` in the cloud's messages as such. */
export const prose = (text) => text.split(/`([^`]+)`/).map((piece, i) => (i % 2 ? h("code", {}, piece) : piece));

/** @type {(text: string) => View} */
export const unseen = (text) => h("span", { class: "unseen" }, text);
