// Tables. A grid has elements only for the rows in sight, so it takes any number. A plain table is for a few, and wraps its text.
import { h, host, render } from "../lib/dom.js";
import { icon } from "./icons.js";

/** @typedef {import("../lib/dom.js").View} View */
/** @typedef {{by: string, descending: boolean}} Order */

/**
 * @template Row
 * @typedef {object} GridColumn
 * @property {string} title
 * @property {(row: Row, index: number) => View} cell
 * @property {number} [width] the least, in pixels
 * @property {boolean} [numeric]
 * @property {string} [hint]
 * @property {string} [sorts] its name in an Order
 */

/**
 * @template Row
 * @typedef {object} GridContent
 * @property {GridColumn<Row>[]} columns
 * @property {Row[]} rows
 * @property {View} empty
 * @property {(row: Row) => string} [key]
 * @property {(row: Row) => string} [tone] a class for the row
 * @property {(row: Row, index: number) => void} [open] for a click anywhere; some cell must offer the same to the keyboard
 * @property {Order} [order]
 * @property {(order: Order) => void} [sort]
 */

const overscan = 8;

/** @type {(column: GridColumn<any>, content: Partial<GridContent<any>>) => View} */
function header({ title, numeric, hint, sorts }, { order, sort }) {
  const attributes = { scope: "col", class: numeric && "numeric", title: hint };
  if (!sorts || !sort) return h("th", attributes, title);
  const sorted = order?.by === sorts;
  const onclick = () => sort({ by: sorts, descending: sorted ? !order.descending : !!numeric });
  return h(
    "th",
    { ...attributes, "aria-sort": sorted && (order.descending ? "descending" : "ascending") },
    h("button", { type: "button", onclick }, title, sorted && icon(order.descending ? "down" : "up")),
  );
}

/** @type {<Row>(columns: GridColumn<Row>[], row: Row, index: number) => View} */
const cells = (columns, row, index) => columns.map(({ cell, numeric }) => h("td", { class: numeric && "numeric" }, cell(row, index)));

/** @type {<Row>(label: string, rows: Row[], ...columns: GridColumn<Row>[]) => View} */
export function table(label, rows, ...columns) {
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      columns.map((column) => header(column, {})),
    ),
  );
  const body = h(
    "tbody",
    {},
    rows.map((row, i) => h("tr", {}, cells(columns, row, i))),
  );
  return h("div", { class: "plain", tabindex: 0, role: "region", "aria-label": label }, h("table", {}, head, body));
}

/**
 * Returns a function that fills a grid, and returns its element.
 * @param {string} label
 * @param {number} rowHeight in pixels
 * @returns {<Row>(content: GridContent<Row>) => HTMLElement}
 */
export function grid(label, rowHeight) {
  const scroller = Object.assign(host("grid"), { tabIndex: 0, role: "region", ariaLabel: label });
  scroller.style.setProperty("--row", `${rowHeight}px`);
  /** @type {GridContent<any>} */
  let content;

  /** @type {(row: any, index: number) => View} */
  function line(row, index) {
    const { columns, key, tone, open } = content;
    /** @param {{target: Element}} event */
    const onclick = ({ target }) => target.closest("a") || String(getSelection()) || open?.(row, index);
    const attributes = { key: key?.(row) ?? index, class: tone?.(row), "aria-rowindex": index + 2, onclick };
    return h("tr", attributes, cells(columns, row, index));
  }

  function draw() {
    const { columns, rows } = content;
    const fitting = Math.ceil(innerHeight / rowHeight) + 2 * overscan;
    const first = Math.max(0, Math.min(Math.floor(scroller.scrollTop / rowHeight) - overscan, rows.length - fitting));
    const shown = rows.slice(first, first + fitting);
    const gap = (/** @type {number} */ count) =>
      h("tbody", { "aria-hidden": "true" }, h("tr", { class: "gap", style: { height: `${count * rowHeight}px` } }));
    const width = columns.reduce((total, { width = 0 }) => total + width, 0);
    render(
      scroller,
      h(
        "table",
        { "aria-rowcount": rows.length + 1, style: { "min-width": `${width}px` } },
        h(
          "colgroup",
          {},
          columns.map(({ width }) => h("col", { style: { width: `${width}px` } })),
        ),
        h(
          "thead",
          {},
          h(
            "tr",
            { "aria-rowindex": 1 },
            columns.map((column) => header(column, content)),
          ),
        ),
        gap(first),
        h(
          "tbody",
          {},
          shown.map((row, i) => line(row, first + i)),
        ),
        gap(rows.length - first - shown.length),
      ),
      rows.length === 0 && content.empty,
    );
  }

  scroller.onscroll = draw;
  return (next) => {
    content = next;
    draw();
    return scroller;
  };
}
