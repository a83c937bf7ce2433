// What was refused, damaged or shed, and why.
import { records } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { follow } from "../lib/feeds.js";
import { moment, none, sentence } from "../lib/format.js";
import { remember } from "../lib/route.js";
import { empty, facts, heading, link, notice, tags } from "../parts/blocks.js";
import { choice, matcher, search, select } from "../parts/controls.js";
import { openDialog } from "../parts/dialog.js";
import { grid } from "../parts/grid.js";

/** @typedef {{rejected_at: number, kind: string, reason: string} & Record<"gateway" | "source" | "topic" | "payload", string | null>} Reject */

const meanings = new Map(
  Object.entries({
    payload: "A message gave no row.",
    oversized: "A message or a row was too large.",
    value: "A value could not be read or computed, and is NULL. The rest of its row counted.",
    late: "Rows came for a time that is closed.",
    alert: "A local alert had no room, or was too large for the broker.",
    gap: "Messages of some time may be missing.",
    shed: "The disk budget was full, and the oldest backlog was given up.",
    clock: "Arrival times count as an unchecked clock gave them.",
    damage: "Stored data was unreadable.",
    sink: "A destination refused a row for good.",
    segment: "The cloud could not use what a gateway sent.",
  }),
);

/** @param {Reject} reject */
function open({ rejected_at, gateway, kind, source, reason, topic, payload }) {
  openDialog(
    "Reject",
    facts(
      ["When", moment(rejected_at)],
      ["Gateway", gateway && link("fleet", gateway)],
      ["Kind", [tags([kind]), " ", meanings.get(kind)]],
      ["Source", source],
      ["Reason", reason],
      ["Topic", topic && h("pre", {}, topic)],
      ["Payload", payload && h("pre", {}, payload)],
    ),
  );
}

/** @type {import("../parts/grid.js").GridColumn<Reject>[]} */
const columns = [
  {
    title: "When (UTC)",
    width: 170,
    cell: (r) => h("button", { type: "button", title: "Show in full" }, moment(r.rejected_at).replace(" UTC", "")),
  },
  { title: "Gateway", width: 110, cell: ({ gateway }) => (gateway ? link("fleet", gateway) : none) },
  { title: "Kind", width: 96, cell: ({ kind }) => h("span", { class: "tag", title: meanings.get(kind) }, kind) },
  { title: "Source", width: 130, cell: ({ source }) => source || none },
  { title: "Reason", width: 340, cell: ({ reason }) => reason },
  { title: "Topic", width: 130, cell: ({ topic }) => h("code", {}, topic) },
  { title: "Payload", width: 240, cell: ({ payload }) => h("code", {}, payload) },
];

/** @type {import("../main.js").Page} */
export function rejectsPage(root, signal, { params }) {
  const chosen = { q: params.get("q") ?? "", kind: params.get("kind") ?? "", gateway: params.get("gateway") ?? "" };
  const fill = grid("Rejects", 40);
  const title = heading(
    "Rejects",
    "The newest of what was refused, damaged or shed. Of bad messages, each gateway sends up to 100 an hour.",
  );
  /** @type {Reject[]} */
  let all = [];

  /** @param {Partial<typeof chosen>} change */
  function choose(change) {
    remember(Object.assign(chosen, change));
    draw();
  }

  function draw() {
    if (all.length === 0) return render(root, title, h("div", { class: "card" }, empty("Nothing has been rejected")));
    const matches = matcher(chosen.q);
    const found = all.filter(
      (r) =>
        (!chosen.gateway || r.gateway === chosen.gateway) &&
        matches([r.gateway, r.source, r.reason, r.topic, r.payload].join(" ").toLowerCase()),
    );
    const ofKind = (/** @type {string} */ kind) => found.filter((reject) => !kind || reject.kind === kind);
    const values = (/** @type {"kind" | "gateway"} */ name) => [...new Set(["", chosen[name], ...all.map((r) => r[name] ?? "")])].sort();
    const kinds = values("kind").map((kind) => ({ value: kind, label: kind || "All", count: ofKind(kind).length }));
    const header = h(
      "header",
      {},
      choice("Kind", kinds, chosen.kind, (kind) => choose({ kind })),
      h(
        "div",
        { class: "row" },
        select(
          "Gateway",
          values("gateway").map((name) => [name, name || "All gateways"]),
          chosen.gateway,
          (gateway) => choose({ gateway }),
        ),
        search("Search reasons and payloads", chosen.q, (q) => choose({ q })),
      ),
    );
    render(
      root,
      title,
      h(
        "section",
        { class: "card rejects" },
        header,
        fill({ columns, rows: ofKind(chosen.kind), open, empty: empty("No reject matches") }),
      ),
    );
  }

  /** @param {import("../lib/api.js").Result} result */
  function show(result) {
    all = records(result);
    draw();
  }

  follow(signal, "SELECT * FROM _rejects ORDER BY rejected_at DESC LIMIT 4096", show, (problem) =>
    render(root, title, notice("bad", sentence(problem))),
  );
}
