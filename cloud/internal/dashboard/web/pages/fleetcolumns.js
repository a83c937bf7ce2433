import { h } from "../lib/dom.js";
import { ago, bytes, duration, moment, none, percent, sentence } from "../lib/format.js";
import { estimate, hasJoined, offloadsOf, problemsOf, stateOf, urgency } from "../lib/gateways.js";
import { link, status } from "../parts/blocks.js";

/** @typedef {import("../lib/gateways.js").Gateway} Gateway */
/** @typedef {import("../lib/dom.js").View} View */

/** @type {(first: View, second: string | false | undefined, title?: string) => View} */
const twoLines = (first, second, title) =>
  h("div", { title: title ?? second }, h("div", {}, first), second && h("div", { class: "second" }, second));

/** @param {Gateway} gateway */
function cut(gateway) {
  const all = offloadsOf(gateway);
  if (all.length === 0) return hasJoined(gateway) && gateway.jobs.length > 0 ? "partials" : none;
  const queries = all.length > 1 ? `${all.length} queries` : all[0].query;
  return twoLines([all[0].cut, h("span", { class: "muted" }, ` · ${queries}`)], all[0].reason, gateway.offloaded.join("\n"));
}

/** @param {Gateway} gateway */
function problems(gateway) {
  const all = problemsOf(gateway).map(sentence);
  if (all.length === 0) return h("span", { class: "muted" }, none);
  return h("div", { class: "clamped", title: all.join("\n") }, status("bad", (all.length > 1 ? `${all.length} problems. ` : "") + all[0]));
}

/** @param {Gateway} gateway */
function saved({ saved_bytes: saved, received_bytes: received }) {
  return twoLines(bytes(saved), !!saved && !!received && saved > 0 && percent(saved / received));
}

/** @type {(import("../parts/grid.js").GridColumn<Gateway> & {key: (gateway: Gateway) => string | number | null})[]} */
export const fleetColumns = [
  { title: "Gateway", sorts: "name", width: 164, key: (g) => g.name, cell: (g) => twoLines(link("fleet", g.name), g.labels.join("  ")) },
  { title: "Link", sorts: "link", width: 112, key: (g) => g.state, cell: (g) => status(...stateOf(g)) },
  {
    title: "Last contact",
    sorts: "contact",
    width: 104,
    key: (g) => g.last_contact,
    cell: (g) => h("span", { title: moment(g.last_contact) }, ago(g.last_contact)),
  },
  { title: "Problems", sorts: "problems", width: 150, key: urgency, cell: problems },
  {
    title: "Backlog",
    sorts: "backlog",
    width: 98,
    numeric: true,
    key: (g) => g.backlog_bytes,
    cell: (g) => estimate(g, g.backlog_bytes, bytes),
  },
  {
    title: "Disk left",
    hint: "How long it can go on without a link",
    sorts: "disk",
    width: 96,
    numeric: true,
    key: (g) => g.disk_left_seconds,
    cell: (g) => estimate(g, g.disk_left_seconds, duration),
  },
  { title: "CPU", hint: "Of one core", sorts: "cpu", width: 62, numeric: true, key: (g) => g.cpu, cell: (g) => percent(g.cpu) },
  { title: "Memory", sorts: "memory", width: 82, numeric: true, key: (g) => g.memory_bytes, cell: (g) => bytes(g.memory_bytes) },
  {
    title: "Saved",
    hint: "Bytes taken in, less the link's",
    sorts: "saved",
    width: 84,
    numeric: true,
    key: (g) => g.saved_bytes,
    cell: saved,
  },
  {
    title: "Cut",
    hint: "Where its share of the work ends, and why",
    sorts: "cut",
    width: 166,
    key: (g) => offloadsOf(g)[0]?.cut ?? "partials",
    cell: cut,
  },
  {
    title: "Jobs, agent",
    sorts: "jobs",
    width: 110,
    key: (g) => `${g.jobs} ${g.version}`,
    cell: (g) => twoLines(g.jobs.join(", ") || none, g.version, [...g.jobs, g.version].join("\n")),
  },
];
