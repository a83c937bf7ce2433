// The list of views, beside the one that is chosen.
import { read } from "../lib/api.js";
import { h, host, render } from "../lib/dom.js";
import { poll, turns } from "../lib/feeds.js";
import { address } from "../lib/route.js";
import { columnsQuery, tablesOf } from "../lib/sql.js";
import { isOfTwins } from "../lib/twins.js";
import { shapeOf } from "../lib/viewshape.js";
import { empty, heading } from "../parts/blocks.js";
import { noJobs } from "./jobs.js";
import { showTwins } from "./twins.js";
import { showView } from "./view.js";

/** @type {import("../main.js").Page} */
export function resultsPage(root, signal, { name, params }) {
  const pane = host("stack");
  const nextView = turns(signal);
  let shown = "";

  /** @param {any[][]} answers */
  function show([columns, jobs]) {
    const tables = tablesOf(columns);
    const views = [...tables.keys()].filter((table) => !table.startsWith("_"));
    if (views.length === 0) {
      const none = empty(
        "No views yet",
        "The cloud keeps the result of each materialized view of a job.",
        "CREATE MATERIALIZED VIEW name AS SELECT ...",
      );
      shown = "";
      nextView();
      return render(root, heading("Results"), jobs.length === 0 ? noJobs() : h("div", { class: "card" }, none));
    }
    const shapes = views.map((view) => shapeOf(view, tables.get(view) ?? []));
    if (!name) return location.replace(address("results", (shapes.find(({ dated }) => dated) ?? shapes[0]).name));

    const shape = shapes.find((shape) => shape.name === name);
    if (JSON.stringify(shape ?? null) !== shown) {
      shown = JSON.stringify(shape ?? null);
      const viewSignal = nextView();
      if (shape && isOfTwins(shape) && !params.has("rows")) showTwins(pane, viewSignal, shape, params);
      else if (shape) showView(pane, viewSignal, shape, params);
      else render(pane, heading(name), h("div", { class: "card" }, empty("There is no such view", "It may have been removed.")));
    }
    const jobOf = (/** @type {string} */ view) => jobs.find(({ queries }) => queries.includes(view))?.name ?? "Former versions";
    const groups = [...new Set(views.map(jobOf))].map((job) => [
      h("h2", {}, job),
      views
        .filter((view) => jobOf(view) === job)
        .map((view) => h("a", { href: address("results", view), "aria-current": view === name && "page" }, view)),
    ]);
    render(root, h("div", { class: "split" }, h("nav", { class: "side", "aria-label": "Views" }, groups), pane));
  }

  poll(
    signal,
    (signal) => read(signal, columnsQuery, "SELECT name, queries FROM _jobs"),
    show,
    () => 5000,
  );
}
