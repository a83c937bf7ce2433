// One gateway.
import { now, read } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { poll } from "../lib/feeds.js";
import { ago, bytes, count, duration, moment, none, percent, rate, sentence } from "../lib/format.js";
import { estimate, gatewayQuery, hasJoined, offloadsOf, problemsOf, stateOf } from "../lib/gateways.js";
import { address } from "../lib/route.js";
import { quoteText } from "../lib/sql.js";
import { card, empty, facts, heading, link, meter, notice, prose, status, tags, tile, tiles, trail } from "../parts/blocks.js";
import { table } from "../parts/grid.js";

/**
 * @typedef {import("../lib/gateways.js").Gateway & Record<"node", string | null> & Record<"settings", string[]> & Record<"segments" | "rejects"
 *   | "delivered_through" | "reported_at" | "backlog_room_bytes" | "memory_budget_bytes" | "uptime_seconds" | "link_bytes", number | null>} Detailed
 */
/** @typedef {{platform: string | null, target: string | null, state: string | null, downloaded_percent: number | null, reason: string | null}} Agent */

const moreColumns =
  ", node, settings, segments, rejects, delivered_through, reported_at, backlog_room_bytes, memory_budget_bytes, uptime_seconds, link_bytes";

/** @param {Detailed} g */
function linkNotice(g) {
  if (g.state === "offline") {
    const figures = g.reported_at ? " Figures with ≈ assume that it has gone on as before; the others are its last." : "";
    return notice(
      "warn",
      h("strong", {}, `Last heard from ${ago(g.last_contact)}.`),
      " If it is running, it stores its results until the link returns.",
      figures,
    );
  }
  return !hasJoined(g) && notice("idle", prose(`It has yet to join. \`blinklist gateway invite ${g.name}\` prints a new token for it.`));
}

/** @param {Detailed} g */
function vitals(g) {
  const used = (/** @type {number | null} */ part, /** @type {number | null} */ whole) =>
    meter(whole ?? 0, [(part ?? 0) > 0.8 * (whole ?? 0) ? "warn" : "accent", part ?? 0]);
  return tiles(
    tile("Messages", [rate(g.messages_per_second), h("small", {}, " a second")], `Reported ${ago(g.reported_at)}`),
    tile("Backlog", estimate(g, g.backlog_bytes, bytes), `of ${bytes(g.backlog_room_bytes)}`, used(g.backlog_bytes, g.backlog_room_bytes)),
    tile(
      "Disk time left",
      estimate(g, g.disk_left_seconds, duration),
      g.disk_left_seconds === null ? "The backlog isn't growing" : "With no link",
    ),
    tile("CPU", percent(g.cpu), "Of one core"),
    tile("Memory", bytes(g.memory_bytes), `of ${bytes(g.memory_budget_bytes)}`, used(g.memory_bytes, g.memory_budget_bytes)),
    tile("Bytes saved", bytes(g.saved_bytes), `${bytes(g.received_bytes)} in, ${bytes(g.link_bytes)} by link`),
  );
}

/** @type {(g: Detailed, agent?: Agent) => import("../lib/dom.js").View} */
function details(g, agent) {
  const progress = agent?.state === "downloading" ? `downloading, ${agent.downloaded_percent ?? 0}%` : agent?.state;
  return facts(
    ["Last contact", g.last_contact && `${ago(g.last_contact)}, ${moment(g.last_contact)}`],
    ["Delivered through", g.delivered_through && moment(g.delivered_through)],
    [
      "Jobs",
      g.jobs.length > 0 ? g.jobs.map((run) => h("div", {}, link("jobs", run.split("@")[0]), `, version ${run.split("@")[1]}`)) : "None",
    ],
    ["Agent", [g.version, agent?.platform].filter(Boolean).join(" on ")],
    ["Upgrade", agent?.target && [`To ${agent.target}`, progress, agent.reason].filter(Boolean).join(": ")],
    ["Running for", g.uptime_seconds !== null && duration(g.uptime_seconds)],
    ["Cloud node", g.node],
    ["Segments sent", count(g.segments)],
    ["Labels", tags(g.labels)],
    ["Cloud's settings", tags(g.settings)],
  );
}

/** @param {Detailed} g */
function cuts(g) {
  const offloads = offloadsOf(g);
  if (offloads.length === 0)
    return h("p", { class: "body muted" }, "Every query is at partials: the gateway aggregates, and ships only what changed.");
  return table(
    "Offloaded queries",
    offloads,
    { title: "Query", cell: ({ query }) => query },
    { title: "Cut", cell: ({ cut }) => h("span", { class: `cut ${cut}` }, cut) },
    { title: "Why", cell: ({ reason }) => sentence(reason) },
  );
}

/** @param {{view: string, source: string, watermark: number | null, idle: boolean}[]} marks */
function progress(marks) {
  if (marks.length === 0) return h("p", { class: "body muted" }, "No view waits for this gateway.");
  return table(
    "Progress in each view",
    marks,
    { title: "View", cell: ({ view }) => view },
    { title: "Table", cell: ({ source }) => source },
    { title: "Watermark", cell: ({ watermark, idle }) => [moment(watermark), idle && " (idle)"] },
    { title: "Behind", numeric: true, cell: ({ watermark }) => (watermark ? duration(Math.max(0, now() - watermark) / 1000) : none) },
  );
}

/** @type {(g: Detailed, rejects: {rejected_at: number, kind: string, reason: string}[]) => import("../lib/dom.js").View} */
function rejectsCard(g, rejects) {
  return card(
    "Latest rejects",
    rejects.length > 0 && h("a", { href: address("rejects", "", { gateway: g.name }) }, `${count(g.rejects)} in all`),
    rejects.length === 0
      ? h("p", { class: "body muted" }, g.rejects ? `It has counted ${count(g.rejects)}, of which the cloud has no sample now.` : "None.")
      : table(
          "Latest rejects",
          rejects,
          { title: "When", cell: ({ rejected_at }) => h("span", { class: "nowrap" }, ago(rejected_at)) },
          { title: "Kind", cell: ({ kind }) => tags([kind]) },
          { title: "Reason", cell: ({ reason }) => reason },
        ),
  );
}

/** @type {import("../main.js").Page} */
export function gatewayPage(root, signal, { name }) {
  const its = `WHERE gateway = ${quoteText(name)}`;
  const selects = [
    `${gatewayQuery(moreColumns)} WHERE name = ${quoteText(name)}`,
    `SELECT * FROM _agents ${its}`,
    `SELECT * FROM _watermarks ${its} ORDER BY 1, 2`,
    `SELECT rejected_at, kind, reason FROM _rejects ${its} ORDER BY rejected_at DESC LIMIT 5`,
  ];

  /** @param {any[][]} tables */
  function show([[g], [agent], marks, rejects]) {
    const title = trail("fleet", "Fleet", name);
    if (!g)
      return render(root, heading(title), h("div", { class: "card" }, empty("There is no such gateway", "It may have been removed.")));
    render(
      root,
      heading([title, status(...stateOf(g))]),
      linkNotice(g),
      problemsOf(g).map((problem) => notice("bad", prose(sentence(problem)))),
      g.reported_at !== null && vitals(g),
      h(
        "div",
        { class: "columns" },
        h(
          "div",
          { class: "stack" },
          hasJoined(g) && card("Cuts", "", cuts(g)),
          card("Progress", "", progress(marks)),
          rejectsCard(g, rejects),
        ),
        card("Details", "", h("div", { class: "body" }, details(g, agent))),
      ),
    );
  }

  poll(signal, (signal) => read(signal, ...selects), show);
}
