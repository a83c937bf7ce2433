// One job: its graph, its rollout, its versions and their SQL.
import { read } from "../lib/api.js";
import { h, host, render } from "../lib/dom.js";
import { poll, turns } from "../lib/feeds.js";
import { ago, bytes, count, duration, moment, rate, sentence, some, sum } from "../lib/format.js";
import { quoteText } from "../lib/sql.js";
import { card, empty, heading, link, status, tile, tiles, trail } from "../parts/blocks.js";
import { select } from "../parts/controls.js";
import { jobGraph } from "../parts/graph.js";
import { table } from "../parts/grid.js";
import { highlight } from "../parts/highlight.js";
import { rolloutCard } from "../parts/rollout.js";
import { jobStatus } from "./jobs.js";

/** @typedef {{version: number, state: string, applied_at: number, gateways: number, former: string[], note: string | null}} Version */

/** @type {(job: import("./jobs.js").Job, steps: import("../parts/graph.js").Step[]) => import("../lib/dom.js").View} */
function summary(job, steps) {
  const [slowest] = steps.filter((step) => step.slowest).sort((a, b) => (b.lag_seconds ?? 0) - (a.lag_seconds ?? 0));
  const of = (/** @type {string} */ kind) => steps.filter((step) => step.kind === kind);
  const perSecond = (/** @type {string} */ kind) => [rate(sum(of(kind), (step) => step.rate)), h("small", {}, " a second")];
  const held = steps.filter(({ backpressure }) => backpressure.length > 0);
  return tiles(
    tile("Messages", perSecond("table"), `At ${some(job.gateways, "gateway")}`),
    tile("Rows on the links", perSecond("part"), "What reaches the cloud"),
    tile("Lag", duration(slowest?.lag_seconds), slowest?.slowest ? ["The slowest is ", link("fleet", slowest.slowest)] : "No window waits"),
    tile(
      "Backpressure",
      held.length > 0 ? some(held.length, "step") : "None",
      held.length > 0 ? held[0].backpressure[0] : "Every step keeps up",
    ),
    tile(
      "State",
      [bytes(job.state_bytes), h("small", {}, " in the cloud")],
      `${bytes(sum(of("part"), (step) => step.state_bytes))} on the gateways`,
    ),
  );
}

/** @type {(versions: Version[], trying?: number) => import("../lib/dom.js").View} */
function versionTable(versions, trying) {
  /** @param {Version} version */
  const state = ({ state, note, former }) => [
    state === "in force" ? status("good", state) : state === "on trial" ? status("idle", state) : state,
    note && h("div", { class: "second" }, sentence(note)),
    former.map((name) => h("div", { class: "second" }, "Keeps ", link("results", name))),
  ];
  return table(
    "Versions",
    versions,
    { title: "Version", cell: ({ version }) => version },
    { title: "State", cell: state },
    { title: "Gateways", numeric: true, cell: ({ state, gateways }) => count(state === "on trial" ? trying : gateways) },
    { title: "Applied", numeric: true, cell: ({ applied_at }) => h("span", { title: moment(applied_at) }, ago(applied_at)) },
  );
}

/** @param {{name: string, version: number, job_version: number, breaking: boolean}[]} schemas */
function schemaTable(schemas) {
  return table(
    "Schemas",
    schemas,
    { title: "Table", cell: ({ name, breaking }) => [name, " ", breaking && status("warn", "breaking")] },
    { title: "Schema", numeric: true, cell: ({ version }) => version },
    { title: "Since version", numeric: true, cell: ({ job_version }) => job_version },
  );
}

/** @type {import("../main.js").Page} */
export function jobPage(root, signal, { name }) {
  const quoted = quoteText(name);
  const selects = [
    `SELECT * FROM _jobs WHERE name = ${quoted}`,
    `SELECT * FROM _graph WHERE job = ${quoted}`,
    `SELECT * FROM _rollouts WHERE kind = 'job' AND name = ${quoted}`,
    `SELECT * FROM _versions WHERE job = ${quoted} ORDER BY version DESC LIMIT 20`,
    `SELECT name, version, job_version, breaking FROM _schemas WHERE job = ${quoted} ORDER BY job_version DESC, name LIMIT 20`,
  ];
  const source = Object.assign(host("source"), { tabIndex: 0, role: "region", ariaLabel: "The job's SQL" });
  const nextText = turns(signal);
  let [shown, picked] = ["", ""];

  /** @param {string} version A text never changes, so its polling ends with the first answer. */
  function showText(version) {
    if (version === shown) return;
    shown = version;
    const sql = `SELECT text FROM _versions WHERE job = ${quoted} AND version = ${Number(version)}`;
    poll(
      nextText(),
      (signal) => read(signal, sql),
      ([[row]]) => {
        render(source, h("pre", {}, highlight(row?.text ?? "")));
        nextText();
      },
    );
  }

  /** @param {any[][]} tables */
  function show(tables) {
    const [[job], steps, [rollout], versions, schemas] = tables;
    const title = trail("jobs", "Jobs", name);
    if (!job) return render(root, heading(title), h("div", { class: "card" }, empty("There is no such job", "It may have been removed.")));
    showText(picked || String(job.version ?? job.on_trial));
    const pick = (/** @type {string} */ version) => {
      picked = version;
      show(tables);
    };
    const where = job.labels.length > 0 ? `gateways with ${job.labels.join(", ")}` : "all gateways";
    render(
      root,
      heading([title, jobStatus(job)], job.version && `Version ${job.version} is in force, for ${where}`),
      summary(job, steps),
      card("Graph", "Choose a step to see what it does", jobGraph(steps)),
      rollout && rolloutCard(rollout),
      h(
        "div",
        { class: "columns" },
        card(
          "SQL",
          select(
            "Version",
            versions.map((v) => [String(v.version), `Version ${v.version}, ${v.state}`]),
            shown,
            pick,
          ),
          source,
        ),
        h(
          "div",
          { class: "stack" },
          card("Versions", "", versionTable(versions, rollout?.gateways)),
          card("Schemas", "", schemaTable(schemas)),
        ),
      ),
    );
  }

  poll(signal, (signal) => read(signal, ...selects), show);
}
