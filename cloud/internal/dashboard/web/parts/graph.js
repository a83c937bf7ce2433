// A job's graph: a row for each input of each query, from the gateways' tables across the link to the cloud's sinks.
import { h, svg } from "../lib/dom.js";
import { bytes, count, duration, rate, sentence, some } from "../lib/format.js";
import { facts, link, notice, status, unseen } from "./blocks.js";
import { openDialog } from "./dialog.js";
import { icon } from "./icons.js";

/** @typedef {import("../lib/dom.js").View} View */

/**
 * A row of _graph. Each comes after its inputs.
 * @typedef {object} Step
 * @property {string} node
 * @property {"table" | "part" | "alert" | "ledger" | "view" | "insert" | "sink"} kind
 * @property {string} name
 * @property {"gateway" | "cloud"} side
 * @property {string[]} inputs
 * @property {string[]} steps
 * @property {string[]} cuts
 * @property {number | null} rate
 * @property {number | null} lag_seconds
 * @property {string | null} slowest
 * @property {number | null} state_bytes
 * @property {string[]} backpressure
 */

const kinds = {
  table: "Table",
  part: "Gateway part",
  alert: "Local alert",
  ledger: "Ledger",
  view: "View",
  insert: "Insert",
  sink: "Sink",
};

// The grid's columns, by number. Those between them hold the edges.
const [tables, parts, linkColumn, cloudTables, ledger, views, sinks] = [1, 3, 4, 5, 7, 9, 11];

/** @param {Step} step */
function columnOf({ kind, side }) {
  if (kind === "table") return side === "gateway" ? tables : cloudTables;
  if (kind === "ledger") return ledger;
  return kind === "sink" ? sinks : side === "gateway" ? parts : views;
}

/** @type {(steps: Step[]) => Map<string, number>} Puts each step level with its first input if that place is free, or else in a new row. */
function rowsOf(steps) {
  const rows = new Map();
  const taken = new Set();
  let used = 0;
  for (const step of steps) {
    // A table's edges to the views run through the ledger's column.
    const inputs = step.inputs.filter((input) => step.kind !== "ledger" || input.startsWith("part:"));
    const level = inputs.map((input) => rows.get(input)).find((row) => !taken.has(`${row} ${columnOf(step)}`));
    const row = level ?? used++;
    rows.set(step.node, row);
    taken.add(`${row} ${columnOf(step)}`);
  }
  return rows;
}

/** @type {(step: Step) => [string, string][]} */
function figuresOf({ kind, rate: perSecond, lag_seconds, state_bytes }) {
  /** @type {[string, string][]} */
  const figures = [];
  if (perSecond !== null) figures.push([kind === "table" ? "messages/s" : "rows/s", rate(perSecond)]);
  if (lag_seconds !== null) figures.push(["lag", duration(lag_seconds)]);
  if (state_bytes !== null) figures.push(["state", bytes(state_bytes)]);
  return figures;
}

/** @type {(step: Step) => [cut: string, gateways: number][]} */
const cutsOf = ({ cuts }) => cuts.map((text) => [text.split("=")[0], Number(text.split("=")[1])]);

/** @param {Step} step */
function explainStep(step) {
  openDialog(
    `${kinds[step.kind]} ${step.name}`,
    step.backpressure.map((reason) => notice("warn", sentence(reason))),
    facts(
      ["Runs", step.side === "gateway" ? "On each gateway" : "In the cloud"],
      [
        "Does",
        h(
          "ol",
          {},
          step.steps.map((text) => h("li", {}, text)),
        ),
      ],
      [
        "Cut",
        cutsOf(step)
          .map(([cut, gateways]) => `${cut} on ${some(gateways, "gateway")}`)
          .join(", "),
      ],
      [
        "Figures",
        figuresOf(step)
          .map(([name, value]) => `${value} ${name}`)
          .join(", "),
      ],
      ["Slowest gateway", step.slowest && link("fleet", step.slowest)],
      ["Results", step.kind === "view" && link("results", step.name)],
    ),
  );
}

/** @type {(step: Step, row: number) => View} */
function box(step, row) {
  const held = step.backpressure.length > 0;
  const figures = figuresOf(step).map(([name, value]) => h("span", {}, h("b", {}, value), ` ${name}`));
  return h(
    "button",
    {
      key: step.node,
      type: "button",
      class: `step ${step.side}-${step.kind}${held ? " held" : ""}`,
      style: { "grid-area": `${row + 2} / ${columnOf(step)}` },
      onclick: () => explainStep(step),
    },
    h("span", { class: "title" }, h("strong", {}, step.name), h("span", { class: "kind" }, kinds[step.kind])),
    unseen(
      `, ${step.side === "gateway" ? "on the gateways" : "in the cloud"}${step.inputs.map((input) => `, from ${input.replace(":", " ")}`).join("")}. `,
    ),
    h("span", { class: "figures" }, figures.length > 0 ? figures : "Needs no link"),
    held
      ? status("warn", step.backpressure[0])
      : h(
          "span",
          { class: "does" },
          step.steps.find((text) => (step.kind === "ledger" ? text.startsWith("run ") : !/^(input \d+: )?read |^take input/.test(text))),
        ),
  );
}

/** @type {(step: Step, row: number, column: number) => View} What a part sends to a column, and at which cuts. */
function crossing(step, row, column) {
  const cuts = cutsOf(step);
  const labels = cuts.map(([cut, gateways]) =>
    h("span", { class: `cut ${cut}` }, cut, h("b", {}, ` ${count(gateways)}`), unseen(" gateways")),
  );
  const style = { "grid-area": `${row + 2} / ${linkColumn} / auto / ${column - 1}` };
  return h("div", { class: `crossing${step.backpressure.length > 0 ? " held" : ""}`, style }, h("div", {}, labels));
}

/** @type {(from: number, to: number, column: number) => View} An edge between two rows, into a column. */
function edge(from, to, column) {
  const [first, span] = [Math.min(from, to), Math.abs(to - from) + 1];
  const [start, end] = [100 * (from - first) + 50, 100 * (to - first) + 50];
  // The edges of neighbouring tables turn at different places, so that each can be followed.
  const [turn, bend] = [[20, 12, 28][from % 3], 8 * Math.sign(to - from)];
  const d = `M0 ${start}H${turn - 8}q8 0 8 ${bend}V${end - bend}q0 ${bend} 8 ${bend}H40`;
  const style = { "grid-area": `${first + 2} / ${column - 1} / span ${span}` };
  const frame = { class: "edge", viewBox: `0 0 40 ${100 * span}`, preserveAspectRatio: "none", "aria-hidden": "true", style };
  return svg("svg", frame, svg("path", { d }));
}

/** @type {(row: number) => View} The way from a table in the cloud to the views, past the ledger's column. */
function bypass(row) {
  const style = { "grid-area": `${row + 2} / ${cloudTables + 1} / auto / ${views - 1}` };
  const frame = { class: "edge", viewBox: "0 0 40 100", preserveAspectRatio: "none", "aria-hidden": "true", style };
  return svg("svg", frame, svg("path", { d: "M0 50H40" }));
}

/** @param {Step[]} steps */
export function jobGraph(steps) {
  const rows = rowsOf(steps);
  const rowOf = (/** @type {string} */ node) => rows.get(node) ?? 0;
  const has = (/** @type {number} */ column) => steps.some((step) => columnOf(step) === column);
  const feeds = (/** @type {Step} */ step, /** @type {number} */ column) =>
    steps.some((other) => columnOf(other) === column && other.inputs.includes(step.node));
  const wide = "minmax(16.75rem, 1.25fr)";
  const narrow = "minmax(11.5rem, 1fr)";
  const style = {
    "grid-template-columns": `${narrow} 2.5rem ${wide} 8.5rem ${has(cloudTables) ? narrow : 0} ${has(ledger) ? `1.5rem ${narrow}` : "0 0"} 1.5rem ${wide} ${has(sinks) ? `2rem ${narrow}` : "0 0"}`,
    "grid-template-rows": `2rem repeat(${Math.max(0, ...rows.values()) + 1}, 6.25rem)`,
  };
  return h(
    "div",
    { class: "graph-frame" },
    h(
      "div",
      { class: "graph", style },
      h(
        "div",
        { class: "zone gateways", style: { "grid-column": `${tables} / ${linkColumn}` } },
        h("h3", {}, icon("fleet"), "On each gateway"),
      ),
      h("div", { class: "zone link", style: { "grid-column": linkColumn } }, h("h3", {}, "Link")),
      h("div", { class: "zone cloud", style: { "grid-column": `${cloudTables} / -1` } }, h("h3", {}, icon("cloud"), "In the cloud")),
      steps.map((step) => [
        step.inputs.map((input) => edge(rowOf(input), rowOf(step.node), columnOf(step))),
        box(step, rowOf(step.node)),
        step.kind === "part" && crossing(step, rowOf(step.node), feeds(step, ledger) ? ledger : views),
        has(ledger) && columnOf(step) === cloudTables && feeds(step, views) && bypass(rowOf(step.node)),
      ]),
    ),
  );
}
