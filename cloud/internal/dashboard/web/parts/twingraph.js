// Twins and their links, as a picture.
import { h, svg } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { height, layOut, width } from "../lib/layout.js";
import { ageOf } from "../lib/twins.js";

/** @typedef {import("../lib/twins.js").Twin} Twin */
/** @typedef {import("../lib/layout.js").Point} Point */
/** @typedef {import("../lib/dom.js").View} View */

/**
 * @typedef {object} Look
 * @property {string} chosen
 * @property {(name: string) => void} choose
 * @property {number} staleAfter in seconds
 * @property {Set<string>} hidden kinds of link
 */

/** How far each kind bends, so that several between two twins stay apart. They are drawn in this order. */
const bends = new Map(Object.entries({ child: 0, near: 0, correlated: 0.16, named: -0.16 }));
const mostLabels = 60;
const mostLetters = 18;
const mostEdges = 3000;

/** @type {(name: string) => string} */
function short(name) {
  const letters = [...name];
  return letters.length > mostLetters ? `…${letters.slice(1 - mostLetters).join("")}` : name;
}

/** @type {(twins: Twin[]) => {from: string, to: string, kind: string, mutual: boolean}[]} Gives two twins that see each other one edge. */
function edgesOf(twins) {
  const [names, edges] = [new Set(twins.map(({ twin }) => twin)), new Map()];
  for (const { twin, links } of twins) {
    for (const { peer, kind } of links.filter(({ peer }) => names.has(peer))) {
      const key = JSON.stringify([kind, ...[twin, peer].sort()]);
      edges.set(key, { from: twin, to: peer, kind, mutual: edges.has(key) });
    }
  }
  return [...edges.values()];
}

/** @type {(from: Point, to: Point, bend: number, arrow: boolean) => string} */
function curve(from, to, bend, arrow) {
  const side = to.x > from.x || (to.x === from.x && to.y > from.y) ? bend : -bend;
  const via = { x: (from.x + to.x) / 2 + (to.y - from.y) * side, y: (from.y + to.y) / 2 - (to.x - from.x) * side };
  const angle = Math.atan2(via.y - to.y, via.x - to.x);
  const back = (/** @type {number} */ length, turn = 0) =>
    `${to.x + length * Math.cos(angle + turn)} ${to.y + length * Math.sin(angle + turn)}`;
  return `M${from.x} ${from.y}Q${via.x} ${via.y} ${to.x} ${to.y}${arrow ? `M${back(20, 0.2)}L${back(13)}L${back(20, -0.2)}` : ""}`;
}

/** @type {(age: number | null, staleAfter: number) => string} */
export const freshness = (age, staleAfter) => (age === null ? "parent" : age >= staleAfter ? "stale" : "fresh");

/** @type {(state: string, unsettled?: boolean) => View} */
function mark(state, unsettled) {
  const shape =
    state === "parent" ? svg("rect", { class: "dot", x: -8, y: -8, width: 16, height: 16, rx: 4 }) : svg("circle", { class: "dot", r: 8 });
  return [unsettled && svg("circle", { class: "unsettled", r: 12.5 }), shape];
}

/** @type {(state: string, unsettled?: boolean) => View} */
export const swatch = (state, unsettled) =>
  svg("svg", { class: `sample ${state}`, viewBox: "-14 -14 28 28", "aria-hidden": "true" }, mark(state, unsettled));

/** @type {(kind: string) => View} */
export const stroke = (kind) =>
  svg("svg", { class: "sample", viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { class: `tie ${kind}`, d: "M1 10h18" }));

/** Returns what draws twins. They hold still until others come, or one moves. */
export function twinGraph() {
  /** @type {Map<string, Point>} */
  let places = new Map();
  let laidOut = "";

  /** @type {(twins: Twin[], look: Look, redraw: () => void) => View} */
  return (twins, { chosen, choose, staleAfter, hidden }, redraw) => {
    const positions = JSON.stringify(twins.map(({ twin, latitude, longitude }) => [twin, latitude, longitude]));
    if (positions !== laidOut) [places, laidOut] = [layOut(twins, places), positions];
    const at = (/** @type {string} */ name) => places.get(name) ?? { x: 0, y: 0 };
    const states = new Map(twins.map(({ twin, updated_at }) => [twin, freshness(ageOf(updated_at), staleAfter)]));
    const all = edgesOf(twins);
    const touches = (/** @type {{from: string, to: string}} */ edge) => edge.from === chosen || edge.to === chosen;
    const edges = all.filter((edge, i) => !hidden.has(edge.kind) && (i < mostEdges || touches(edge)));
    const lit = new Set(edges.filter(touches).flatMap(({ from, to }) => [from, to]));
    const isLit = (/** @type {string} */ name) => name === chosen || lit.has(name);
    const dims = states.has(chosen);

    const ties = [...bends].map(([kind, bend]) =>
      edges
        .filter((edge) => edge.kind === kind)
        .map((edge) => {
          const old = states.get(edge.to) === "stale" || (edge.mutual && states.get(edge.from) === "stale");
          const d = curve(at(edge.from), at(edge.to), bend, !edge.mutual && kind !== "child");
          return svg("path", { class: `tie ${kind}${old ? " old" : ""}${!dims ? "" : touches(edge) ? " lit" : " dim"}`, d });
        }),
    );
    const nodes = twins.map(({ twin, updated_at, settled }) => {
      const [state, age] = [states.get(twin) ?? "", duration(ageOf(updated_at))];
      const about = state === "parent" ? twin : `${twin}, ${age} old`;
      const pick = () => choose(twin === chosen ? "" : twin);
      const labelled = twins.length <= mostLabels || twin === chosen || (isLit(twin) && lit.size <= 12);
      return svg(
        "g",
        {
          key: twin,
          class: `twin ${state}${dims && !isLit(twin) ? " dim" : ""}`,
          transform: `translate(${at(twin).x} ${at(twin).y})`,
          role: "button",
          tabindex: 0,
          "aria-label": about,
          "aria-pressed": String(twin === chosen),
          onclick: pick,
          onkeydown: (/** @type {KeyboardEvent} */ event) => void (event.key === "Enter" && pick()),
        },
        svg("title", {}, about),
        svg("circle", { class: "halo", r: 16 }),
        mark(state, settled === false),
        labelled && svg("text", { y: 26 }, short(twin)),
        labelled && state === "stale" && svg("text", { class: "age", y: -16 }, age),
      );
    });
    const toggles = [...bends.keys()].map((kind) => {
      const n = all.filter((edge) => edge.kind === kind).length;
      const onclick = () => {
        if (!hidden.delete(kind)) hidden.add(kind);
        redraw();
      };
      return (
        n > 0 &&
        h("button", { type: "button", "aria-pressed": String(!hidden.has(kind)), onclick }, stroke(kind), kind, h("b", {}, count(n)))
      );
    });
    const tally = (/** @type {string} */ state) => [...states.values()].filter((other) => other === state).length;
    const unsettled = twins.filter(({ settled }) => settled === false).length;
    return [
      svg(
        "svg",
        { class: "twins", viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Twins and their links" },
        svg("g", {}, ties),
        svg("g", {}, nodes),
      ),
      h(
        "footer",
        { class: "twin-legend" },
        ["fresh", "stale", "parent"].map(
          (state) => tally(state) > 0 && h("span", {}, swatch(state), state, h("b", {}, count(tally(state)))),
        ),
        unsettled > 0 && h("span", {}, swatch("fresh", true), "not settled", h("b", {}, count(unsettled))),
        h("div", {}, toggles),
      ),
    ];
  };
}
