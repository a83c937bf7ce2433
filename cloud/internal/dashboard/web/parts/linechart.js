// Series over time. Incomplete windows are hatched, and their lines dashed.
import { h, host, render, svg } from "../lib/dom.js";
import { list } from "../lib/format.js";
import { spellLack } from "./rows.js";
import { timeTicks, valueTicks } from "./scale.js";

/** @typedef {import("../lib/dom.js").View} View */
/** @typedef {import("./rows.js").Lack} Lack */
/** @typedef {{at: number, time: string, value: number, text: string, lack: Lack | null}} Point Its text is exact. Its value may be NaN. */
/** @typedef {{name: string, points: Point[]}} Series Points are in the order of time. */
/** @typedef {{label: string, series: Series[], windows: boolean}} Plot */
/** @typedef {(figure: number) => number} Scale */

const [height, top, bottom, right] = [300, 24, 28, 8];

/** @type {(points: Point[], x: Scale, y: Scale, longestStep: number) => {solid: string, dashed: string, dots: Point[]}} */
function trace(points, x, y, longestStep) {
  const paths = { solid: "", dashed: "" };
  const spot = (/** @type {Point} */ { at, value }) => `${x(at).toFixed(1)} ${y(value).toFixed(1)}`;
  const joined = (/** @type {number} */ i) =>
    Number.isFinite(points[i - 1]?.value) && Number.isFinite(points[i]?.value) && points[i].at - points[i - 1].at <= longestStep;
  let pen = "";
  for (const [i, point] of points.entries()) {
    const style = point.lack || points[i - 1]?.lack ? "dashed" : "solid";
    if (joined(i)) paths[style] += `${pen === style ? "" : `M${spot(points[i - 1])}`}L${spot(point)}`;
    pen = joined(i) ? style : "";
  }
  const sparse = points.length <= 100;
  return { ...paths, dots: points.filter((p, i) => Number.isFinite(p.value) && ((p.lack && sparse) || !(joined(i) || joined(i + 1)))) };
}

/** @type {(points: (Point | undefined)[]) => Lack | undefined} Series may each wait for gateways of their own. */
function lackOfAll(points) {
  const lacks = points.flatMap((point) => point?.lack ?? []);
  const names = [...new Set(lacks.flatMap(({ names }) => names))];
  return lacks.length > 0 ? { names, total: Math.max(names.length, ...lacks.map(({ total }) => total)) } : undefined;
}

/** @type {(times: number[], all: Point[], x: Scale, step: number) => View} One for each run of incomplete windows. */
function bands(times, all, x, step) {
  const incomplete = all.filter(({ lack }) => lack);
  const lacks = new Set(incomplete.map(({ at }) => at));
  const runs = [];
  for (const [i, at] of times.entries()) {
    if (lacks.has(at) && lacks.has(times[i - 1])) runs[runs.length - 1].to = at;
    else if (lacks.has(at)) runs.push({ from: at, to: at });
  }
  return runs.map(({ from, to }) => {
    const lack = lackOfAll(incomplete.filter(({ at }) => at === from));
    const [left, end] = [x(from - step / 2), x(to + step / 2)];
    const label = lack?.total ? `lacks ${list(lack.names, 2, lack.total)}` : "incomplete";
    return [
      svg("rect", { class: "band", x: left, y: top, width: Math.max(2, end - left), height: height - top - bottom }),
      end - left > label.length * 6 && svg("text", { class: "band-label", x: end, y: top - 8 }, label),
    ];
  });
}

/** @type {(series: Series[], at: number) => View} */
function readout(series, at) {
  const points = series.map(({ points }) => points.find((point) => point.at === at));
  const lack = lackOfAll(points);
  return [
    h("strong", {}, `${points.find(Boolean)?.time} UTC`),
    points.map((point, i) => point && h("div", { class: `key series-${i}` }, h("span", {}, series[i].name), h("b", {}, point.text))),
    lack && h("p", {}, spellLack(lack, 6)),
  ];
}

/** Returns a function that draws a plot, and returns the chart's element. */
export function lineChart() {
  const chart = Object.assign(host("chart"), { tabIndex: 0, role: "group" });
  /** @type {Plot} */
  let plot = { label: "", series: [], windows: false };
  /** @type {number[]} */
  let times = [];
  /** @type {Scale} */
  let x = () => 0;
  /** @type {number | undefined} */
  let picked;

  function draw() {
    const width = chart.clientWidth;
    const all = plot.series.flatMap(({ points }) => points);
    const values = all.map(({ value }) => value).filter(Number.isFinite);
    if (width === 0 || values.length === 0) return render(chart, h("p", { class: "loading" }, "Nothing to draw yet"));
    const steps = times.slice(1).map((at, i) => at - times[i]);
    const step = steps.sort((a, b) => a - b)[steps.length >> 1] ?? 1000;
    const [from, to] = [times[0] - step / 2, times[times.length - 1] + step / 2];
    const ticks = valueTicks(Math.min(...values), Math.max(...values));
    const [low, high] = [ticks[0].at, ticks[ticks.length - 1].at];
    const left = 14 + 7 * Math.max(...ticks.map(({ label }) => label.length));
    x = (at) => left + ((at - from) / (to - from)) * (width - left - right);
    /** @type {Scale} */
    const y = (value) => height - bottom - ((value / 2 - low / 2) / (high / 2 - low / 2)) * (height - top - bottom);
    const lines = plot.series.map(({ points }, i) => {
      const { solid, dashed, dots } = trace(points, x, y, plot.windows ? 1.5 * step : Number.POSITIVE_INFINITY);
      const marked = [...dots, ...points.filter(({ at, value }) => at === picked && Number.isFinite(value))];
      return svg(
        "g",
        { class: `series-${i}` },
        svg("path", { class: "line", d: solid }),
        svg("path", { class: "line dashed", d: dashed }),
        marked.map(({ at, value, lack }) => svg("circle", { class: lack ? "dot hollow" : "dot", cx: x(at), cy: y(value), r: 3 })),
      );
    });
    const cursor = picked !== undefined && times.includes(picked) ? x(picked) : undefined;
    const side = cursor !== undefined && (cursor > width / 2 ? { right: `${width - cursor + 12}px` } : { left: `${cursor + 12}px` });
    render(
      chart,
      svg(
        "svg",
        { width, height, "aria-hidden": "true" },
        svg("pattern", { id: "hatch", width: 7, height: 7, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" }, [
          svg("rect", { width: 7, height: 7 }),
          svg("path", { d: "M1 0v7" }),
        ]),
        svg("g", {}, bands(times, all, x, step)),
        svg(
          "g",
          { class: "values" },
          ticks.map(({ at, label }) => [
            svg("path", { class: "rule", d: `M${left} ${Math.round(y(at)) + 0.5}H${width - right}` }),
            svg("text", { x: left - 8, y: y(at) + 4 }, label),
          ]),
        ),
        svg(
          "g",
          { class: "times" },
          timeTicks(from, to, width / 110).map(({ at, label }) => x(at) < width - 28 && svg("text", { x: x(at), y: height - 8 }, label)),
        ),
        cursor !== undefined && svg("path", { class: "cursor", d: `M${cursor} ${top}V${height - bottom}` }),
        lines,
      ),
      side && picked !== undefined && h("div", { class: "readout", style: side, role: "status" }, readout(plot.series, picked)),
    );
  }

  /** @param {number | undefined} at */
  function pick(at) {
    if (at === picked) return;
    picked = at;
    draw();
  }

  chart.onpointerdown = chart.onpointermove = ({ clientX }) => {
    const distance = (/** @type {number} */ at) => Math.abs(x(at) - clientX + left);
    const { left } = chart.getBoundingClientRect();
    pick(times.reduce((best, at) => (distance(at) < distance(best) ? at : best), times[0]));
  };
  chart.onpointerleave = ({ pointerType }) => pointerType === "mouse" && pick(undefined);
  chart.onblur = () => pick(undefined);
  chart.onkeydown = ({ key }) => {
    const move = key === "ArrowLeft" ? -1 : key === "ArrowRight" ? 1 : 0;
    if (move) pick(picked === undefined ? times.at(-1) : (times[times.indexOf(picked) + move] ?? picked));
    if (key === "Escape") pick(undefined);
  };
  new ResizeObserver(draw).observe(chart);

  return (/** @type {Plot} */ next) => {
    plot = next;
    times = [...new Set(plot.series.flatMap(({ points }) => points.map(({ at }) => at)))].sort((a, b) => a - b);
    chart.ariaLabel = `A chart of ${plot.label} over time. The arrow keys read its values, and the table below has them too.`;
    draw();
    return chart;
  };
}
