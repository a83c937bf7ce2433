// All gateways, with the troubled ones first.
import { read } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { poll } from "../lib/feeds.js";
import { byText, bytes, count, percent, rate, some, sum } from "../lib/format.js";
import { gatewayQuery, hasJoined, problemsOf, urgency } from "../lib/gateways.js";
import { address, remember } from "../lib/route.js";
import { empty, heading, meter, notice, prose, tile, tiles, unseen } from "../parts/blocks.js";
import { choice, matcher, search } from "../parts/controls.js";
import { grid } from "../parts/grid.js";
import { fleetColumns } from "./fleetcolumns.js";

/** @typedef {import("../lib/gateways.js").Gateway} Gateway */

/** @type {{value: string, label: string, has: (gateway: Gateway) => boolean}[]} */
const filters = [
  { value: "", label: "All", has: () => true },
  { value: "attention", label: "Need attention", has: (gateway) => urgency(gateway) > 0 },
  { value: "offline", label: "Offline", has: ({ state }) => state === "offline" },
  { value: "offloaded", label: "Offloaded", has: ({ offloaded }) => offloaded.length > 0 },
  { value: "invited", label: "Not joined", has: (gateway) => !hasJoined(gateway) },
];

/** @param {Gateway[]} all */
function summary(all) {
  const joined = all.filter(hasJoined);
  const connected = joined.filter(({ state }) => state === "connected");
  const offline = joined.length - connected.length;
  const withProblems = all.filter((gateway) => problemsOf(gateway).length > 0).length;
  const troubled = all.filter(urgency).length;
  const [received, saved] = [sum(all, (g) => g.received_bytes), sum(all, (g) => g.saved_bytes)];
  const guessed = all.some(({ estimated }) => estimated);
  return tiles(
    tile(
      "Connected",
      [count(connected.length), h("small", {}, ` of ${count(joined.length)}`)],
      undefined,
      meter(joined.length, ["good", connected.length], ["warn", offline]),
    ),
    tile("Need attention", count(troubled), troubled ? `${count(offline)} offline, ${count(withProblems)} with problems` : "All is well"),
    tile("Messages", [rate(sum(connected, (g) => g.messages_per_second)), h("small", {}, " a second")], "At those connected"),
    tile("Backlog", (guessed ? "≈ " : "") + bytes(sum(all, (g) => g.backlog_bytes)), guessed ? "In part estimated" : "Waiting to be sent"),
    tile(
      "Bytes saved",
      bytes(saved),
      saved > 0 ? `${percent(saved / received)} of ${bytes(received)} taken in` : "Taken in, less the links' traffic",
    ),
  );
}

/** @type {(gateways: Gateway[], order: import("../parts/grid.js").Order) => Gateway[]} Unknown figures come last either way. */
function sorted(gateways, { by, descending }) {
  const keyOf = fleetColumns.find(({ sorts }) => sorts === by)?.key ?? urgency;
  const keyed = gateways.map((gateway) => ({ gateway, key: keyOf(gateway) }));
  keyed.sort(({ key: a }, { key: b }) => {
    if (a === b || a === null || b === null) return Number(a === null) - Number(b === null);
    return (typeof a === "string" ? byText(a, String(b)) : a - Number(b)) * (descending ? -1 : 1);
  });
  return keyed.map(({ gateway }) => gateway);
}

/** @type {import("../main.js").Page} */
export function fleetPage(root, signal, { params }) {
  const chosen = { q: params.get("q") ?? "", show: params.get("show") ?? "", sort: params.get("sort") ?? "" };
  const fill = grid("Gateways", 52);
  /** @type {(Gateway & {words: string})[]} */
  let all = [];
  let hasJobs = true;

  /** @param {Partial<typeof chosen>} change */
  function choose(change) {
    remember(Object.assign(chosen, change));
    root.querySelector(".grid")?.scrollTo({ top: 0 });
    draw();
  }

  function draw() {
    if (all.length === 0) {
      const advice = "Invite one, and start it with the token that this prints.";
      const commands = ["blinklist gateway invite north", "blinklist-edge run --data edge-data --cloud HOST:7400 --join TOKEN"];
      return render(root, heading("Fleet"), h("div", { class: "card" }, empty("No gateways yet", advice, ...commands)));
    }
    const matches = matcher(chosen.q);
    const found = all.filter(({ words }) => matches(words));
    const order = { by: chosen.sort.replace(/^-/, "") || "problems", descending: !chosen.sort || chosen.sort.startsWith("-") };
    const filter = filters.find(({ value }) => value === chosen.show) ?? filters[0];
    const rows = sorted(found.filter(filter.has), order);
    const options = filters.map((filter) => ({ ...filter, count: found.filter(filter.has).length }));
    render(
      root,
      heading("Fleet", some(all.length, "gateway")),
      !hasJobs && notice("idle", prose("There is no job yet, so the gateways have nothing to do. Run `blinklist job apply JOB.sql`.")),
      summary(all),
      h(
        "section",
        { class: "card fleet" },
        h(
          "header",
          {},
          choice("Show", options, filter.value, (show) => choose({ show })),
          search("Search names, labels, problems", chosen.q, (q) => choose({ q })),
        ),
        h("div", { role: "status" }, unseen(`${some(rows.length, "gateway")} shown`)),
        fill({
          columns: fleetColumns,
          rows,
          order,
          key: ({ name }) => name,
          tone: ({ state }) => (state === "connected" ? "" : "away"),
          open: ({ name }) => location.assign(address("fleet", name)),
          sort: ({ by, descending }) => choose({ sort: (descending ? "-" : "") + by }),
          empty: empty("No gateway matches"),
        }),
      ),
    );
  }

  /** @param {any[][]} tables */
  function show([gateways, jobs]) {
    all = gateways.sort((a, b) => byText(a.name, b.name));
    for (const g of all) g.words = [g.name, g.state, g.version, g.labels, g.jobs, g.offloaded, problemsOf(g)].join(" ").toLowerCase();
    hasJobs = jobs.length > 0;
    draw();
  }

  poll(
    signal,
    (signal) => read(signal, gatewayQuery(), "SELECT name FROM _jobs LIMIT 1"),
    show,
    () => Math.max(2000, 2 * all.length),
  );
}
