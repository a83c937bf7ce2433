// One view, live: what it lacks, its chart and its rows.
import { h, render } from "../lib/dom.js";
import { follow, turns } from "../lib/feeds.js";
import { byText, count, sentence, some } from "../lib/format.js";
import { address, remember } from "../lib/route.js";
import { rowsQuery } from "../lib/viewshape.js";
import { card, empty, heading, loading, notice } from "../parts/blocks.js";
import { search, select, toggle } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { lackReader, resultGrid } from "../parts/rows.js";
import { viewChart } from "./viewchart.js";

/** @typedef {import("../lib/api.js").Result} Result */
/** @typedef {import("../lib/viewshape.js").Shape} Shape */

const limits = [200, 1000, 10000];
const typingPause = 250;
const mostNamed = 6;

/** @typedef {{limit: number, filtered: boolean}} Extent How much of the view a result was asked for. */

/** @type {(shape: Shape, result: Result, extent: Extent) => import("../lib/dom.js").View} Names the gateways that the most windows lack, or the oldest. */
function completeness({ time, columns }, result, { limit, filtered }) {
  const [lackOf, timeAt] = [lackReader(result), time ? columns.indexOf(time) : -1];
  /** @type {Map<string, Set<unknown>>} */
  const lacking = new Map();
  const open = new Set();
  let most = 0;
  for (const row of result.rows) {
    const [lack, window] = [lackOf(row), row[timeAt] ?? row];
    if (!lack) continue;
    open.add(window);
    most = Math.max(most, lack.total);
    for (const name of lack.names) lacking.set(name, (lacking.get(name) ?? new Set()).add(window));
  }
  const first = result.rows.length >= limit ? ` first ${count(result.rows.length)}` : "";
  const among = first || filtered ? ` in the${first} rows${filtered ? " that match" : ""}` : "";
  const noun = time ? "window" : "row";
  if (open.size === 0) return h("div", { class: "lacks good" }, icon("good"), h("strong", {}, `Every ${noun}${among} is complete`));
  const oldest = (/** @type {Set<unknown>} */ windows) => String([...windows].sort()[0]);
  const named = [...lacking].sort(([, a], [, b]) => b.size - a.size || byText(oldest(a), oldest(b))).slice(0, mostNamed);
  const more = Math.max(most, lacking.size) - named.length;
  return h(
    "div",
    { class: "lacks" },
    h("span", { class: "swatch" }),
    h("strong", {}, `${some(open.size, noun)} incomplete${among}`),
    named.length > 0 && h("span", { class: "muted" }, "Missing"),
    named.map(([name, windows]) =>
      h(
        "a",
        { key: name, class: "tag", href: address("fleet", name) },
        name,
        windows.size > 1 && h("b", {}, ` ${some(windows.size, noun)}`),
      ),
    ),
    more > 0 && h("span", { class: "muted" }, `and at least ${count(more)} more`),
  );
}

/** @type {(pane: HTMLElement, signal: AbortSignal, shape: Shape, params: URLSearchParams) => void} */
export function showView(pane, signal, shape, params) {
  const filter = { text: params.get("q") ?? "", incomplete: false };
  const [fill, chart] = [resultGrid(`Rows of ${shape.name}`), viewChart(signal, shape)];
  const nextRows = turns(signal);
  /** @type {import("../parts/grid.js").Order | undefined} */
  let order = shape.time && { by: shape.time.name, descending: true };
  /** @type {Result | undefined} */
  let result;
  let [limit, problem, typing] = [limits[1], "", 0];
  /** @type {Extent} That of the result, which stays in sight until the next one comes. */
  let extent = { limit, filtered: false };

  /** @param {() => unknown} change */
  function load(change = () => {}) {
    change();
    problem = "";
    const asked = { limit, filtered: filter.text !== "" && shape.keys.length > 0 };
    const show = (/** @type {Result} */ newest) => {
      [result, extent] = [newest, asked];
      chart.meet(newest);
      draw();
    };
    follow(nextRows(), rowsQuery(shape, filter, order, limit), show, (message) => {
      [result, problem] = [undefined, message];
      chart.meet({ columns: [], rows: [] });
      draw();
    });
    draw();
  }

  /** @param {string} text */
  function type(text) {
    filter.text = text;
    remember({ q: text });
    clearTimeout(typing);
    typing = setTimeout(() => signal.aborted || load(() => chart.filter(text)), typingPause);
  }

  function draw() {
    const rows = result?.rows.length ?? 0;
    const nothing =
      filter.text || filter.incomplete ? empty("No row matches") : empty("No rows yet", "They appear as soon as a gateway sends any.");
    render(
      pane,
      heading(
        shape.name,
        undefined,
        shape.keys.length > 0 && search(`Filter by ${shape.keys.map(({ name }) => name).join(", ")}`, filter.text, type),
        h("a", { class: "button", href: address("sql", "", { q: rowsQuery(shape, filter, order, limit) }) }, icon("sql"), "Open in SQL"),
      ),
      problem && notice("bad", sentence(problem)),
      result?.warning && notice("warn", sentence(result.warning)),
      shape.dated && result && rows > 0 && completeness(shape, result, extent),
      chart.element,
      card(
        !result ? "Rows" : rows < extent.limit ? some(rows, "row") : `The first ${count(rows)} rows`,
        [
          shape.dated && toggle("Only incomplete", filter.incomplete, (on) => load(() => (filter.incomplete = on))),
          select(
            "Rows to show",
            limits.map((n) => [String(n), `Up to ${count(n)}`]),
            String(limit),
            (n) => load(() => (limit = Number(n))),
          ),
        ],
        result
          ? fill(result, { dated: shape.dated, order, sort: (by) => load(() => (order = by)), empty: nothing })
          : !problem && loading(),
      ),
    );
  }

  load(() => chart.filter(filter.text));
}
