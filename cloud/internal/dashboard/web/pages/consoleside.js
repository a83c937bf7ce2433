// Beside the console: what there is to ask, and what was asked before.
import { h } from "../lib/dom.js";
import { quoteName } from "../lib/sql.js";
import { card } from "../parts/blocks.js";
import { pastQueries } from "../parts/history.js";

/**
 * @param {Map<string, import("../lib/sql.js").TableColumn[]>} tables
 * @param {(sql: string) => void} run
 */
export function consoleSide(tables, run) {
  const ownFirst = [...tables].sort(([a], [b]) => Number(a.startsWith("_")) - Number(b.startsWith("_")));
  const described = ownFirst.map(([table, columns]) => {
    const hidden = columns.some(({ name }) => name === "_missing") ? ", _complete, _missing" : "";
    const onclick = () => run(`SELECT *${hidden}\nFROM ${quoteName(table)}\nLIMIT 100`);
    return h(
      "details",
      { key: table },
      h("summary", {}, table),
      h(
        "ul",
        {},
        columns.map(({ name, type }) => h("li", {}, h("span", {}, name), h("span", { class: "muted", title: type }, type))),
      ),
      h("button", { type: "button", class: "button", onclick }, "Show 100 rows"),
    );
  });
  const past = pastQueries().map((sql) => h("button", { key: sql, type: "button", title: sql, onclick: () => run(sql) }, sql));
  return h(
    "div",
    { class: "stack" },
    card("Tables", "", h("div", { class: "catalog" }, described)),
    past.length > 0 && card("History", "", h("div", { class: "history" }, past)),
  );
}
