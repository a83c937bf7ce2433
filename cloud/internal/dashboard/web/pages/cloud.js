// The cloud itself: its nodes and tasks, what it reads and writes, and upgrades of the agent.
import { read } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { poll } from "../lib/feeds.js";
import { ago, count, none, percent, sentence, some } from "../lib/format.js";
import { barChart } from "../parts/barchart.js";
import { card, heading, link, meter, prose, status, tags } from "../parts/blocks.js";
import { table } from "../parts/grid.js";
import { rolloutCard } from "../parts/rollout.js";

/** @typedef {import("../parts/grid.js").GridColumn<any>} Column */

/** @type {(title: string, name: string) => Column} */
const text = (title, name) => ({ title, cell: (row) => row[name] ?? none });

/** @type {(title: string, name: string, spell?: (figure: number | null) => string) => Column} */
const figure = (title, name, spell = count) => ({ title, numeric: true, cell: (row) => spell(row[name]) });

/** @type {Column} */
const job = { title: "Job", cell: (row) => link("jobs", row.job) };

/** @type {Column} */
const health = {
  title: "State",
  cell: ({ state = "running", problem, problems = problem ? [problem] : [] }) => {
    const down = ["dead", "cut off", "stopped", "failed"].includes(state);
    const tone = down ? "bad" : problems.length > 0 ? "warn" : ["alive", "running"].includes(state) ? "good" : "idle";
    return [status(tone, state), problems.map((/** @type {string} */ text) => h("div", { class: "second" }, prose(sentence(text))))];
  },
};

/** @type {Column} */
const load = {
  title: "Load",
  cell: ({ load }) => h("span", { class: "gauge" }, meter(1, [load > 0.8 ? "warn" : "accent", load]), percent(load)),
};

/** @type {Column[]} */
const upgradeColumns = [
  text("To", "version"),
  { title: "For", cell: ({ gateway, labels }) => (gateway ? link("fleet", gateway) : tags(labels) || "All gateways") },
  { title: "Stage", cell: ({ state, reason }) => [state, reason && h("div", { class: "second" }, sentence(reason))] },
  {
    title: "Upgraded",
    cell: ({ gateways, upgraded, failed }) =>
      h("span", { class: "gauge" }, meter(gateways, ["good", upgraded], ["bad", failed]), `${count(upgraded)} of ${count(gateways)}`),
  },
  figure("Failed", "failed"),
  figure("Started", "started_at", ago),
];

/** @type {(title: string, rows: any[], ...columns: Column[]) => import("../lib/dom.js").View} Is left out with no rows. */
const section = (title, rows, ...columns) => rows.length > 0 && card(title, "", table(title, rows, ...columns));

/** @type {import("../main.js").Page} */
export function cloudPage(root, signal) {
  /** @type {any[][]} */
  let cluster = [];
  /** @type {any[][]} */
  let work = [];

  function draw() {
    const [nodes = [], tasks = []] = cluster;
    const [sinks = [], sources = [], lookups = [], upgrades = [], rollouts = [], agents = []] = work;
    const versions = agents.map(({ version, gateways }) => ({ name: version, value: gateways, text: some(gateways, "gateway") }));
    render(
      root,
      heading("Cloud", `${some(nodes.length, "node")}, ${some(tasks.length, "task")}`),
      section(
        "Nodes",
        nodes,
        text("Node", "name"),
        health,
        text("Address", "address"),
        text("Version", "version"),
        figure("Cores", "cores"),
        figure("Gateways", "gateways"),
        figure("Tasks", "tasks"),
      ),
      section(
        "Sinks",
        sinks,
        text("Sink", "name"),
        health,
        job,
        text("Connector", "connector"),
        figure("Waiting", "waiting_rows"),
        figure("Delivered", "delivered_rows"),
        figure("Refused", "refused_rows"),
        figure("Last write", "delivered_at", ago),
      ),
      section(
        "Sources",
        sources,
        text("Table", "name"),
        health,
        job,
        text("Connector", "connector"),
        figure("Messages", "messages"),
        figure("Rejects", "rejects"),
        figure("Last read", "read_at", ago),
      ),
      section(
        "Lookups",
        lookups,
        text("Table", "name"),
        health,
        job,
        text("Cache", "cache"),
        figure("Rows", "synced_rows"),
        figure("Hits", "hits"),
        figure("Misses", "misses"),
        figure("Last read", "read_at", ago),
      ),
      h("div", { class: "stack" }, rollouts.map(rolloutCard), section("Upgrades", upgrades, ...upgradeColumns)),
      h(
        "div",
        { class: "columns" },
        section("Tasks", tasks, text("Task", "task"), health, text("Node", "node"), load),
        versions.length > 0 && card("Agent versions", "", h("div", { class: "plot" }, barChart(versions))),
      ),
    );
  }

  const workSelects = [
    ...["_sinks", "_sources", "_lookups"].map((table) => `SELECT * FROM ${table} ORDER BY job, name`),
    "SELECT * FROM _upgrades ORDER BY number DESC LIMIT 10",
    "SELECT * FROM _rollouts WHERE kind = 'upgrade'",
    "SELECT version, COUNT(*) AS gateways FROM _gateways WHERE version <> '' GROUP BY version ORDER BY 2 DESC, 1 LIMIT 12",
  ];
  // Any node answers for the cluster even while no task runs, which is when it matters most.
  poll(
    signal,
    (signal) => read(signal, "SELECT * FROM _nodes", "SELECT * FROM _tasks"),
    (tables) => {
      cluster = tables;
      draw();
    },
  );
  poll(
    signal,
    (signal) => read(signal, ...workSelects),
    (tables) => {
      work = tables;
      draw();
    },
    () => 4000,
  );
}
