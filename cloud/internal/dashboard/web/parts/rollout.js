import { h } from "../lib/dom.js";
import { count, sentence, some } from "../lib/format.js";
import { card, meter, prose } from "./blocks.js";
import { icon } from "./icons.js";

/**
 * A row of _rollouts.
 * @typedef {object} Rollout
 * @property {string} kind
 * @property {string} name
 * @property {string} version
 * @property {number} stage
 * @property {string[]} stages
 * @property {number} gateways
 * @property {number} proven
 * @property {number} soaking
 * @property {string | null} waits_for
 */

/** @param {Rollout} rollout */
export function rolloutCard({ kind, version, stage, stages, gateways, proven, soaking, waits_for }) {
  const steps = [...stages, "all gateways"].map((text, i) => {
    const state = i + 1 < stage ? "passed" : i + 1 === stage ? "current" : "";
    const mark = h("span", { class: "mark" }, state === "passed" ? icon("good") : i + 1);
    return h("li", { class: state, "aria-current": state === "current" && "step" }, mark, text);
  });
  return card(
    `Rolling out ${kind === "job" ? "version" : "agent"} ${version}`,
    `Stage ${stage} of ${steps.length}`,
    h(
      "div",
      { class: "body rollout" },
      h("ol", { class: "stages" }, steps),
      h(
        "div",
        {},
        meter(gateways, ["good", proven], ["accent", soaking]),
        h(
          "p",
          {},
          `${some(gateways, "gateway")} reached: ${count(proven)} proven, ${count(soaking)} soaking. `,
          waits_for && prose(sentence(`it waits for ${waits_for}`)),
        ),
      ),
    ),
  );
}
