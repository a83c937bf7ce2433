// Reading a view of twins. The page first chooses some by name, and then follows just those, which the cloud finds with no scan.
import { now, read } from "./api.js";
import { quoteName, quoteText } from "./sql.js";

/** @typedef {import("./viewshape.js").Shape} Shape */
/** @typedef {{peer: string, kind: string, weight: number | null, gateway: string | null, updated_at: string | null}} Link */

/**
 * @typedef {object} Twin
 * @property {string} twin
 * @property {number | null} updated_at null for a parent with no events
 * @property {Link[]} links
 * @property {number | null} [latitude]
 * @property {number | null} [longitude]
 * @property {boolean} [settled]
 */

export const mostTwins = 150;
const mostLinks = 100;
const hops = 2;

/** @type {(shape: Shape) => boolean} */
export function isOfTwins({ columns }) {
  const has = (/** @type {RegExp} */ pattern) => columns.some(({ name, type }) => pattern.test(`${name} ${type}`));
  return has(/^twin STRING$/) && has(/^updated_at TIMESTAMP/) && has(/^links ARRAY<ROW<peer STRING, kind STRING, weight DOUBLE, /);
}

/** @type {(shape: Shape, values: string, names: string[]) => string} */
export function byName({ name }, values, names) {
  return `SELECT ${values} FROM ${quoteName(name)} WHERE twin IN (${names.map(quoteText).join(", ")}) LIMIT ${mostTwins}`;
}

const someLinks = `ARRAY_SLICE(links, 1, ${mostLinks}) AS links`;

/** @type {(shape: Shape, names: string[]) => string} Gives Twins. */
export function graphQuery(shape, names) {
  const drawn = ["twin", "updated_at", "latitude", "longitude", "settled"].filter((one) => shape.columns.some(({ name }) => name === one));
  return byName(shape, [...drawn, someLinks].join(", "), names);
}

/** @type {(signal: AbortSignal, shape: Shape, text: string) => Promise<string[]>} Gives one more than is shown, if there are more. */
export async function matches(signal, { name }, text) {
  const where = text && ` WHERE POSITION(LOWER(${quoteText(text)}) IN LOWER(twin)) > 0`;
  const [rows] = await read(signal, `SELECT twin FROM ${quoteName(name)}${where} LIMIT ${mostTwins + 1}`);
  return rows.map(({ twin }) => twin);
}

/** @type {(signal: AbortSignal, shape: Shape, twin: string) => Promise<string[]>} Gives it, those that it sees, and those that they see. */
export async function neighbourhood(signal, shape, twin) {
  const names = new Set([twin]);
  for (let hop = 0; hop < hops && names.size < mostTwins; hop++) {
    const [rows] = await read(signal, byName(shape, someLinks, [...names]));
    for (const { links } of rows) for (const { peer } of links ?? []) names.add(peer);
  }
  return [...names].slice(0, mostTwins + 1);
}

/** @type {(at: number | string | null) => number | null} In seconds. */
export const ageOf = (at) => (at === null ? null : Math.max(0, Math.floor((now() - new Date(at).getTime()) / 1000)));
