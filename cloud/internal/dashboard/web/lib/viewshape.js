// How to read and draw a view, going by its columns. The cloud filters, sorts and cuts, so a large view costs the browser nothing.
import { equals, isInteger, isNested, isNumber, quoteName, quoteText } from "./sql.js";

/** @typedef {import("./api.js").Column} Column */

/**
 * @typedef {object} Shape
 * @property {string} name
 * @property {Column[]} columns
 * @property {boolean} dated whether it has _complete and _missing
 * @property {Column | undefined} time its axis
 * @property {Column[]} keys which tell its series apart
 * @property {Column[]} measures
 */

/** @typedef {{text: string, incomplete: boolean}} Filter */

// In a large fleet an open window lacks thousands of gateways, so _missing itself is too much for every row.
const completeness = ["_complete", "_missing_count", "_missing_first"];

/** @type {(name: string, all: import("./sql.js").TableColumn[]) => Shape} */
export function shapeOf(name, all) {
  const columns = all.filter(({ hidden }) => !hidden);
  const dated = all.some(({ name, hidden }) => hidden && name === "_complete");
  const times = columns.filter(({ type }) => /^(TIMESTAMP|DATE)/.test(type));
  const isId = (/** @type {Column} */ column) => isInteger(column) && /(^|_)id$/i.test(column.name);
  const measures = columns.filter((column) => isNumber(column) && !isId(column));
  // A time after all the figures, as in MAX(ts) AS last_seen, is one of them rather than an axis.
  const leads = (/** @type {import("./sql.js").TableColumn} */ column) =>
    measures.some((m) => columns.indexOf(m) > columns.indexOf(column));
  const time =
    times.find(({ name }) => name.startsWith("window_")) ?? times.find((column) => dated || leads(column) || measures.length === 0);
  const keys = columns.filter((column) => isId(column) || /^(STRING|VARCHAR|CHAR)/.test(column.type));
  return { name, columns, dated, time, keys, measures };
}

/** @type {(shape: Shape, columns: Column[], conditions: (string | false)[], order: string[], limit: number) => string} */
function selection({ name, dated }, columns, conditions, order, limit) {
  const values = [...columns.map(({ name }) => quoteName(name)), ...(dated ? completeness : [])];
  const where = conditions.filter(Boolean).join(" AND ");
  const clauses = [`SELECT ${values.join(", ")}`, `FROM ${quoteName(name)}`, where && `WHERE ${where}`];
  return [...clauses, order.length > 0 && `ORDER BY ${order.join(", ")}`, `LIMIT ${limit}`].filter(Boolean).join("\n");
}

/** @type {(shape: Shape, text: string) => string | false} */
function keysHave({ keys }, text) {
  const tests = keys.map(({ name }) => `POSITION(LOWER(${quoteText(text)}) IN LOWER(CAST(${quoteName(name)} AS STRING))) > 0`);
  return text !== "" && tests.length > 0 && `(${tests.join(" OR ")})`;
}

/** @type {(shape: Shape, filter: Filter, order: import("../parts/grid.js").Order | undefined, limit: number) => string} */
export function rowsQuery(shape, { text, incomplete }, order, limit) {
  const first = order ? [quoteName(order.by) + (order.descending ? " DESC" : "")] : [];
  const rest = [shape.time, ...shape.keys].flatMap((column) =>
    column && column.name !== order?.by && !isNested(column) ? quoteName(column.name) + (column === shape.time ? " DESC" : "") : [],
  );
  const lacking = shape.dated && incomplete && "NOT _complete";
  return selection(shape, shape.columns, [keysHave(shape, text), lacking], [...first, ...rest], limit);
}

/** @type {(shape: Shape, time: Column, measure: Column, series: any[][], points: number) => string} Gives time, measure and keys. */
export function linesQuery(shape, time, measure, series, points) {
  const tests = series.map((values) => `(${shape.keys.map((key, i) => equals(key, values[i])).join(" AND ")})`);
  const conditions = [`${quoteName(time.name)} IS NOT NULL`, shape.keys.length > 0 && `(${tests.join(" OR ")})`];
  return selection(shape, [time, measure, ...shape.keys], conditions, [`${quoteName(time.name)} DESC`], points * series.length);
}

/** @type {(shape: Shape, measure: Column, text: string, limit: number) => string} Gives the measure and keys of the highest. */
export function barsQuery(shape, measure, text, limit) {
  const order = [`${quoteName(measure.name)} DESC`, ...shape.keys.map(({ name }) => quoteName(name))];
  return selection(shape, [measure, ...shape.keys], [keysHave(shape, text)], order, limit);
}
