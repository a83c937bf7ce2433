import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { icon } from "./icons.js";

/** @typedef {import("../lib/dom.js").View} View */

/** @type {(label: string, value: string, change: (value: string) => void) => View} */
export function search(label, value, change) {
  const oninput = (/** @type {{target: HTMLInputElement}} */ event) => change(event.target.value);
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, spellcheck: "false", value, oninput });
  return h("label", { class: "search" }, icon("search"), input);
}

/** @type {(label: string, options: {value: string, label: string, count?: number}[], chosen: string, change: (value: string) => void) => View} */
export function choice(label, options, chosen, change) {
  const buttons = options.map((option) =>
    h(
      "button",
      { key: option.value, type: "button", "aria-pressed": String(option.value === chosen), onclick: () => change(option.value) },
      option.label,
      option.count !== undefined && h("span", { class: "count" }, count(option.count)),
    ),
  );
  return h("div", { class: "choice", role: "group", "aria-label": label }, buttons);
}

/** @type {(label: string, options: [value: string, label: string][], value: string, change: (value: string) => void) => View} */
export function select(label, options, value, change) {
  const onchange = (/** @type {{target: HTMLSelectElement}} */ event) => change(event.target.value);
  return h(
    "select",
    { "aria-label": label, value, onchange },
    options.map(([value, text]) => h("option", { value }, text)),
  );
}

/** @type {(label: View, on: boolean, change: (on: boolean) => void, attributes?: object) => View} */
export function toggle(label, on, change, attributes = {}) {
  return h(
    "button",
    { type: "button", class: "switch", role: "switch", "aria-checked": String(on), onclick: () => change(!on), ...attributes },
    h("span", { class: "track" }),
    label,
  );
}

/** @type {(name: import("./icons.js").IconName, label: string, onclick: () => void) => View} */
export function iconButton(name, label, onclick) {
  return h("button", { type: "button", class: "icon-button", "aria-label": label, title: label, onclick }, icon(name));
}

/** @type {(text: string) => (haystack: string) => boolean} Matches lower-case text that has every word. */
export function matcher(text) {
  const words = text.toLowerCase().split(/\s+/);
  return (haystack) => words.every((word) => haystack.includes(word));
}
