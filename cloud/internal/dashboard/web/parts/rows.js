// A query's result as a grid. Values are shown exactly, and rows of incomplete windows are marked.
import { h } from "../lib/dom.js";
import { cell, count, list } from "../lib/format.js";
import { isNested, isNumber } from "../lib/sql.js";
import { empty, facts, link, status } from "./blocks.js";
import { openDialog } from "./dialog.js";
import { grid } from "./grid.js";

/** @typedef {import("../lib/api.js").Result} Result */
/** @typedef {import("../lib/dom.js").View} View */
/** @typedef {{names: string[], total: number}} Lack The gateways that a row waits for. Only some may be named. */

const pixelsPerLetter = 8.4;
const mostLetters = 48; // the longest DECIMAL has 41

/** @type {(result: Result) => (row: any[]) => Lack | null} Reads a view's hidden columns, as far as they are there. */
export function lackReader({ columns }) {
  const find = (/** @type {RegExp} */ pattern) => columns.findLastIndex(({ name, type }) => pattern.test(`${name} ${type}`));
  const [complete, missing, total] = [/^_complete BOOLEAN$/, /^_missing(_first)? ARRAY<STRING>$/, /^_missing_count INT$/].map(find);
  return (row) => {
    const names = row[missing] ?? [];
    return row[complete] === false || names.length > 0 ? { names, total: row[total] ?? names.length } : null;
  };
}

/** @type {(lack: Lack, most: number) => string} */
export const spellLack = ({ names, total }, most) => (total > 0 ? `Incomplete: lacks ${list(names, most, total)}` : "Incomplete");

/** @type {(value: any, type: string) => View} */
const shown = (value, type) => (value === null ? h("span", { class: "null" }, "NULL") : cell(value, type));

/** @type {(lack: Lack) => View} */
function lackLinks({ names, total }) {
  const more = total > names.length && ` and ${count(total - names.length)} more`;
  return [names.map((name, i) => [i > 0 && ", ", link("fleet", name)]), more];
}

/** @param {string} label */
export function resultGrid(label) {
  const fill = grid(label, 36);
  /** @type {Map<string, number>} They only grow, so that live columns hold still. */
  const widths = new Map();

  /**
   * @param {Result} result
   * @param {{dated?: boolean} & Partial<import("./grid.js").GridContent<any[]>>} options
   *   If dated, the last three columns are shown as one.
   */
  return (result, { dated, ...options } = {}) => {
    const lackOf = lackReader(result);
    const own = dated ? result.columns.slice(0, -3) : result.columns;

    /** @type {(row: any[], index: number) => void} */
    function open(row, index) {
      const lack = lackOf(row);
      const values = own.map(({ name, type }, i) => /** @type {[string, View]} */ ([name, h("pre", {}, shown(row[i], type))]));
      openDialog(`Row ${count(index + 1)}`, facts(...values, ["Still lacks", !!lack?.total && lackLinks(lack)]));
    }

    /** @type {import("./grid.js").GridColumn<any[]>[]} */
    const columns = own.map((column, i) => {
      const { name, type } = column;
      const title = type.startsWith("TIMESTAMP") ? `${name} (UTC)` : name;
      const sample = isNumber(column) ? result.rows : result.rows.slice(0, 200); // no digit may be cut off
      const letters = sample.reduce(
        (most, row) => Math.max(most, cell(row[i], type).length),
        Math.max(title.length + 2, widths.get(name + type) ?? 0),
      );
      widths.set(name + type, letters);
      const width = 28 + Math.min(letters, mostLetters) * pixelsPerLetter;
      return {
        title,
        hint: type,
        width,
        numeric: isNumber(column),
        sorts: isNested(column) ? undefined : name,
        cell: (row) => shown(row[i], type),
      };
    });
    columns.unshift({
      title: "#",
      width: 44 + 8 * String(result.rows.length).length,
      cell: (_, i) => h("button", { type: "button", class: "number", "aria-label": `Show row ${i + 1} in full` }, i + 1),
    });
    if (dated) {
      const state = (/** @type {Lack | null} */ lack) => (lack ? status("idle", spellLack(lack, 2)) : status("good", "Complete"));
      columns.push({ title: "Window", width: 380, cell: (row) => state(lackOf(row)) });
    }
    return fill({
      columns,
      rows: result.rows,
      open,
      tone: (row) => (lackOf(row) ? "incomplete" : ""),
      empty: empty("No rows"),
      ...options,
    });
  };
}
