// The SQL console.
import { call, explain, query, read } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { follow, poll, turns } from "../lib/feeds.js";
import { count, sentence, some } from "../lib/format.js";
import { remember } from "../lib/route.js";
import { store, stored } from "../lib/session.js";
import { columnsQuery, tablesOf } from "../lib/sql.js";
import { card, empty, heading, loading, notice } from "../parts/blocks.js";
import { toggle } from "../parts/controls.js";
import { highlight } from "../parts/highlight.js";
import { keepQuery } from "../parts/history.js";
import { icon } from "../parts/icons.js";
import { resultGrid } from "../parts/rows.js";
import { consoleSide } from "./consoleside.js";

/** @typedef {import("../lib/api.js").Result} Result */
/** @typedef {{result?: Result, took?: string, problem?: string, running?: boolean}} Outcome */

const example = "SELECT name, state, last_contact, labels\nFROM _gateways\nORDER BY name";
const mostRows = 100_000; // browsers limit an element's height
const position = /^[^:\n]*:(\d+):(\d+): /;

/** @type {(sql: string, problem?: string) => number} Returns the offset that an error points at, or -1. Its columns count code points. */
function faultIn(sql, problem = "") {
  const [, line, column] = (position.exec(problem) ?? []).map(Number);
  const lines = sql.split("\n");
  if (lines[line - 1] === undefined) return -1;
  return [...lines.slice(0, line - 1), [...lines[line - 1]].slice(0, column - 1).join("")].join("\n").length;
}

/** @param {string} problem */
function problemNotice(problem) {
  const [first, ...rest] = problem.replace(position, "Line $1, column $2: ").split("\n");
  const hint = rest.at(-1)?.startsWith("hint: ") && rest.pop()?.slice("hint: ".length);
  return notice("bad", h("strong", {}, first), rest.length > 0 && h("pre", {}, rest.join("\n")), hint && h("p", {}, sentence(hint)));
}

/** @type {(sql: string, signal: AbortSignal) => Promise<void>} The cloud writes the CSV, so it is that of `blinklist query`. */
async function saveCSV(sql, signal) {
  const response = await call("api/v1/query", { body: { sql, format: "csv" }, signal });
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: "blinklist.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @type {import("../main.js").Page} */
export function consolePage(root, signal, { params }) {
  const nextRun = turns(signal);
  let sql = params.get("q") || stored("sessionStorage", "draft") || example;
  let [asked, following, fill, tables] = ["", false, resultGrid("Result"), tablesOf([])];
  /** @type {Outcome} */
  let outcome = {};

  /** @param {Outcome} next */
  function show(next) {
    outcome = next;
    draw();
  }

  /** @param {string} text */
  function edit(text) {
    sql = text;
    store("sessionStorage", "draft", sql);
    draw();
  }

  /** @param {string} problem */
  function fail(problem) {
    show({ problem });
    const fault = faultIn(asked, problem);
    if (fault >= 0 && sql === asked) root.querySelector("textarea")?.setSelectionRange(fault, fault);
  }

  function run(text = sql) {
    const [turn, began] = [nextRun(), performance.now()];
    [asked, fill] = [text, resultGrid("Result")];
    keepQuery(text);
    outcome = { running: true };
    edit(text);
    if (following) return follow(turn, text, (result) => show({ result, took: "Following" }), fail);
    return query(text, turn).then(
      (result) => show({ result, took: `${count(Math.round(performance.now() - began))} ms` }),
      (error) => turn.aborted || fail(explain(error)),
    );
  }

  function stop() {
    nextRun();
    show({ result: outcome.result });
  }

  function editor() {
    /** @param {KeyboardEvent} event */
    function onkeydown(event) {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      run();
    }
    const oninput = (/** @type {{target: HTMLTextAreaElement}} */ event) => edit(event.target.value);
    const download = () => {
      asked = sql;
      saveCSV(sql, signal).catch((error) => signal.aborted || fail(explain(error)));
    };
    const setFollowing = (/** @type {boolean} */ on) => {
      following = on;
      return on ? run() : stop();
    };
    return h(
      "div",
      { class: "card" },
      h(
        "div",
        { class: "editor" },
        h("pre", { "aria-hidden": "true" }, highlight(`${sql} `, sql === asked ? faultIn(sql, outcome.problem) : -1)),
        h("textarea", { "aria-label": "SQL", spellcheck: "false", autocapitalize: "off", value: sql, oninput, onkeydown }),
      ),
      h(
        "footer",
        {},
        h("button", { type: "button", class: "button primary", onclick: () => run() }, icon("run"), "Run", h("kbd", {}, "Ctrl Enter")),
        toggle("Follow live", following, setFollowing),
        h("button", { type: "button", class: "button last", onclick: download }, icon("download"), "Download CSV"),
      ),
    );
  }

  function answer() {
    const { result, took, problem, running } = outcome;
    if (problem) return problemNotice(problem);
    if (running) return card("Running", h("button", { type: "button", class: "button", onclick: stop }, "Cancel"), loading());
    if (!result)
      return h(
        "div",
        { class: "card" },
        empty("Ask the views anything", "A SELECT can filter, join, rank and window them. It changes nothing."),
      );
    const total = result.rows.length;
    const title = total > mostRows ? `The first ${count(mostRows)} of ${count(total)} rows` : some(total, "row");
    return card(
      h("span", { role: took === "Following" ? undefined : "status" }, title),
      took,
      fill({ ...result, rows: result.rows.slice(0, mostRows) }),
    );
  }

  function draw() {
    const warning = outcome.result?.warning;
    const work = h("div", { class: "stack" }, editor(), warning && notice("warn", sentence(warning)), answer());
    render(root, heading("SQL"), h("div", { class: "columns console" }, work, consoleSide(tables, run)));
  }

  /** @param {any[][]} answers */
  function showTables([columns]) {
    tables = tablesOf(columns);
    draw();
  }

  poll(
    signal,
    (signal) => read(signal, columnsQuery),
    showTables,
    () => 10_000,
  );
  draw();
  if (params.has("q")) {
    remember({}); // or a reload would undo the user's edits
    run();
  }
}
