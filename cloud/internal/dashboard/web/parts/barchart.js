import { h } from "../lib/dom.js";
import { spellLack } from "./rows.js";

/**
 * Bars from zero, in either direction, with their exact values.
 * @param {{name: string, value: number, text: string, lack?: import("./rows.js").Lack | null}[]} bars
 */
export function barChart(bars) {
  const values = bars.map(({ value }) => (Number.isFinite(value) ? value : 0));
  const low = Math.min(0, ...values);
  const share = (/** @type {number} */ part) => `${(100 * part) / (Math.max(0, ...values) - low || 1)}%`;
  const lines = bars.map(({ name, text, lack }, i) => {
    const style = { "margin-left": share(Math.min(0, values[i]) - low), width: share(Math.abs(values[i])) };
    return h(
      "li",
      { class: lack && "incomplete", title: lack && spellLack(lack, 6) },
      h("span", { class: "name", title: name }, name),
      h("span", {}, h("span", { class: "bar", style })),
      h("span", { class: "numeric" }, text, lack && " (incomplete)"),
    );
  });
  return h("ol", { class: "bars" }, lines);
}
