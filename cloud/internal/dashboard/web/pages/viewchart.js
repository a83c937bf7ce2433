// A view's chart: lines if it has a time, and otherwise bars of its highest rows. It asks for no more than it draws.
import { h, host, render } from "../lib/dom.js";
import { follow, turns } from "../lib/feeds.js";
import { byText, cell, count, sentence } from "../lib/format.js";
import { barsQuery, linesQuery } from "../lib/viewshape.js";
import { barChart } from "../parts/barchart.js";
import { loading, notice } from "../parts/blocks.js";
import { choice, select } from "../parts/controls.js";
import { lineChart } from "../parts/linechart.js";
import { lackReader } from "../parts/rows.js";

/** @typedef {import("../lib/api.js").Result} Result */

const [mostSeries, mostBars, mostButtons] = [8, 12, 5];
const spans = [60, 300, 1500];

/**
 * @param {AbortSignal} signal
 * @param {import("../lib/viewshape.js").Shape} shape
 * @returns {{element: HTMLElement | false, filter: (text: string) => void, meet: (table: Result) => void}}
 *   It must be told each filter, and then the rows of the table that has it.
 */
export function viewChart(signal, shape) {
  const { time, keys, measures } = shape;
  if (measures.length === 0 || (!time && keys.length === 0)) return { element: false, filter() {}, meet() {} };
  const [element, drawLines] = [host("card"), lineChart()];
  const nextPoints = turns(signal);
  let [measure, points, text] = [measures[0], spans[0], ""];
  /** @type {any[][] | undefined} The keys of the series, and one more if there are too many. */
  let found = [[]];

  const nameOf = (/** @type {any[]} */ values) => keys.map(({ type }, i) => cell(values[i], type)).join(" · ") || measure.name;
  const figure = (/** @type {any} */ value) => ({ value: value === null ? Number.NaN : Number(value), text: cell(value, measure.type) });

  /** @param {Result} result */
  function lines(result) {
    const drawn = found?.slice(0, mostSeries) ?? [];
    const lackOf = lackReader(result);
    const identify = (/** @type {any[]} */ values) => JSON.stringify(values.slice(0, keys.length));
    /** @type {Map<string, import("../parts/linechart.js").Series>} */
    const byKey = new Map(drawn.map((values) => [identify(values), { name: nameOf(values), points: [] }]));
    for (const row of result.rows.toReversed()) {
      const point = { at: Date.parse(row[0]), time: cell(row[0], result.columns[0].type), ...figure(row[1]), lack: lackOf(row) };
      byKey.get(identify(row.slice(2)))?.points.push(point);
    }
    const series = [...byKey.values()];
    const legend = [
      keys.length > 0 && series.map(({ name }, i) => h("span", { class: `key series-${i}`, title: name }, h("span", {}, name))),
      found?.length !== drawn.length && h("span", { class: "muted" }, `Only ${mostSeries} series are drawn. Filter to see others.`),
    ];
    return [drawLines({ label: measure.name, series, windows: shape.dated }), keys.length > 0 && h("div", { class: "legend" }, legend)];
  }

  /** @param {Result} result */
  function bars(result) {
    const lackOf = lackReader(result);
    return barChart(result.rows.map((row) => ({ name: nameOf(row.slice(1)), ...figure(row[0]), lack: lackOf(row) })));
  }

  /** @param {import("../lib/dom.js").View} body */
  function draw(body) {
    /** @type {(change: () => unknown) => void} */
    const choose = (change) => {
      change();
      draw(body);
      load();
    };
    const pick = (/** @type {string} */ name) => choose(() => (measure = measures.find((m) => m.name === name) ?? measure));
    const span = (/** @type {number} */ n) => `Last ${count(n)} ${shape.dated ? "windows" : "points"}`;
    const header = h(
      "header",
      {},
      measures.length > mostButtons
        ? select(
            "Column to draw",
            measures.map(({ name }) => [name, name]),
            measure.name,
            pick,
          )
        : choice(
            "Column to draw",
            measures.map(({ name }) => ({ value: name, label: name })),
            measure.name,
            pick,
          ),
      time
        ? select(
            "Span",
            spans.map((n) => [String(n), span(n)]),
            String(points),
            (n) => choose(() => (points = Number(n))),
          )
        : h("span", { class: "muted" }, `The highest ${mostBars}`),
    );
    render(element, header, h("div", { class: "plot" }, body));
  }

  function load() {
    const turn = nextPoints();
    if (!found) return;
    if (found.length === 0) return draw(h("p", { class: "loading" }, "Nothing to draw yet"));
    const sql = time ? linesQuery(shape, time, measure, found.slice(0, mostSeries), points) : barsQuery(shape, measure, text, mostBars);
    follow(
      turn,
      sql,
      (result) => draw(time ? lines(result) : bars(result)),
      (message) => draw(notice("bad", sentence(message))),
    );
  }

  /** @param {string} wanted */
  function filter(wanted) {
    text = wanted;
    if (!time || keys.length === 0) return load();
    found = undefined;
    nextPoints();
  }

  /** @param {Result} table Its keys become series while there is room, which spares the cloud a search of the whole view. */
  function meet(table) {
    if (!time || keys.length === 0 || (found && found.length > mostSeries)) return;
    const met = table.rows.map((row) => keys.map((key) => row[shape.columns.indexOf(key)]));
    const all = [...new Map([...(found ?? []), ...met].map((values) => [JSON.stringify(values), values])).values()];
    if (all.length === found?.length) return;
    found = all.slice(0, mostSeries + 1).sort((a, b) => byText(nameOf(a), nameOf(b)));
    load();
  }

  draw(loading());
  return { element, filter, meet };
}
