// All that one twin's row says.
import { records } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago, cell, count, duration, none, some } from "../lib/format.js";
import { ageOf } from "../lib/twins.js";
import { facts, link, status } from "./blocks.js";
import { freshness, stroke, swatch } from "./twingraph.js";

/** @typedef {import("../lib/dom.js").View} View */
/** @typedef {import("./twingraph.js").Look} Look */

const mostListed = 100;
const mostLetters = 120;
const explained = ["twin", "gateway", "updated_at", "as_of", "latitude", "longitude", "settled", "links", "links_over"];

/** @type {(text: string) => View} A long value opens on a click. */
function folded(text) {
  if (text.length <= mostLetters) return h("code", {}, text);
  return h("details", {}, h("summary", {}, h("code", {}, text.slice(0, mostLetters))), h("pre", {}, text));
}

/** @type {(name: string, value: any) => View} A ROW has a line for each field. */
function section(name, value) {
  const fields = value !== null && typeof value === "object" && !Array.isArray(value) ? Object.entries(value) : [["value", value]];
  return [h("h3", {}, name), facts(...fields.map(([name, value]) => /** @type {[string, View]} */ ([name, folded(cell(value, ""))])))];
}

/** @type {(name: string, at: number | string | null, note: View, look: Look) => View} */
export function twinLine(name, at, note, { choose, staleAfter }) {
  const age = ageOf(at);
  return h(
    "button",
    { type: "button", class: "twin-line", title: name, onclick: () => choose(name) },
    swatch(freshness(age, staleAfter)),
    h("span", { class: "name" }, name),
    h("span", { class: "second" }, note),
    h("span", { class: `second numeric ${freshness(age, staleAfter)}` }, age === null ? none : duration(age)),
  );
}

/** @type {(link: import("../lib/twins.js").Link) => string} */
function spell({ kind, weight }) {
  if (weight === null) return kind;
  return kind === "near" ? `${count(Math.round(weight))} m` : `r ${weight.toFixed(2)}`;
}

/** @type {(result: import("../lib/api.js").Result, look: Look) => View} */
export function twinDetails(result, look) {
  const [twin] = records(result);
  if (!twin) return h("p", { class: "body muted" }, "There is no such twin. It may have expired.");
  /** @type {import("../lib/twins.js").Link[]} */
  const links = twin.links ?? [];
  const aged = (/** @type {number | null | undefined} */ at) =>
    typeof at === "number" && status(freshness(ageOf(at), look.staleAfter) === "stale" ? "warn" : "good", ago(at));
  const others = result.columns.map(({ name }, i) => !explained.includes(name) && section(name, result.rows[0][i]));
  return h(
    "div",
    { class: "body twin-details" },
    facts(
      ["Gateway", twin.gateway && link("fleet", twin.gateway)],
      ["Last event", aged(twin.updated_at) || "None: it is only a parent"],
      ["Oldest input", aged(twin.as_of)],
      ["Position", typeof twin.latitude === "number" && `${twin.latitude}, ${twin.longitude}`],
      ["Rounds", twin.settled === false && status("warn", "Not settled")],
      ["Left out", twin.links_over > 0 && status("warn", `${some(twin.links_over, "link")} over a limit`)],
    ),
    others.toReversed(),
    h(
      "h3",
      {},
      links.length > mostListed ? `sees ${count(links.length)}, of which the first ${mostListed}` : `sees ${count(links.length)}`,
    ),
    links.slice(0, mostListed).map((one) => twinLine(one.peer, one.updated_at, [stroke(one.kind), spell(one)], look)),
  );
}
