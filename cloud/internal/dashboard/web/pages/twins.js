// A view of twins, live: a bounded part of its graph, and one twin's details.
import { records } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { feeds, follow, poll, turns } from "../lib/feeds.js";
import { byText, count, duration, sentence, some } from "../lib/format.js";
import { address, remember } from "../lib/route.js";
import { byName, graphQuery, matches, mostTwins, neighbourhood } from "../lib/twins.js";
import { card, empty, heading, loading, notice } from "../parts/blocks.js";
import { iconButton, search, select, toggle } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { twinDetails, twinLine } from "../parts/twindetails.js";
import { twinGraph } from "../parts/twingraph.js";

/** @typedef {import("../lib/api.js").Result} Result */

const staleChoices = [3, 10, 60, 600, 3600, 86400];
const typingPause = 300;

/** @type {(pane: HTMLElement, signal: AbortSignal, shape: import("../lib/viewshape.js").Shape, params: URLSearchParams) => void} */
export function showTwins(pane, signal, shape, params) {
  const [nextNames, nextGraph, nextDetails, picture] = [turns(signal), turns(signal), turns(signal), twinGraph()];
  const staleAfter = staleChoices.find((seconds) => String(seconds) === params.get("stale")) ?? 60;
  /** @type {import("../parts/twingraph.js").Look} */
  const look = { chosen: params.get("twin") ?? "", choose, staleAfter, hidden: new Set() };
  let [text, around] = [params.get("q") ?? "", params.has("around") && look.chosen !== ""];
  let [followed, more, problem, typing] = ["", false, "", 0];
  /** @type {import("../lib/twins.js").Twin[] | undefined} */
  let twins;
  /** @type {Result | undefined} */
  let details;

  /** @param {string} message */
  function fail(message) {
    problem = message;
    draw();
  }

  /** Finding names reads the whole view, so in a large one that is done seldom. */
  function findNames() {
    const find = (/** @type {AbortSignal} */ signal) => (around ? neighbourhood(signal, shape, look.chosen) : matches(signal, shape, text));
    poll(nextNames(), find, followNames, () => (!around && (more || text) ? 30_000 : 3000));
  }

  /** @param {string[]} names */
  function followNames(names) {
    const sql = graphQuery(shape, names.slice(0, mostTwins).sort());
    more = names.length > mostTwins;
    if (sql === followed) return draw();
    const turn = nextGraph();
    followed = sql;
    /** @param {Result} result */
    const show = (result) => {
      [twins, problem] = [records(result).map((twin) => ({ ...twin, links: twin.links ?? [] })), ""];
      draw();
    };
    if (names.length > 0) follow(turn, sql, show, fail);
    else show({ columns: [], rows: [] });
  }

  function followChosen() {
    const turn = nextDetails();
    details = undefined;
    /** @param {Result} result */
    const show = (result) => {
      details = result;
      draw();
    };
    if (look.chosen) follow(turn, byName(shape, "*", [look.chosen]), show, fail);
  }

  /** @param {() => unknown} apply */
  function change(apply) {
    const was = [look.chosen, around && look.chosen];
    apply();
    remember({ q: text, twin: look.chosen, around: around ? "1" : "", stale: look.staleAfter === 60 ? "" : String(look.staleAfter) });
    if (look.chosen !== was[0]) followChosen();
    if ((around && look.chosen) !== was[1]) findNames();
    draw();
  }

  /** @param {string} name Where only some twins are shown, its links would lead out of the picture. */
  function choose(name) {
    change(() => ([look.chosen, around] = [name, name !== "" && (around || more || text !== "")]));
  }

  /** @param {string} typed */
  function type(typed) {
    change(() => ([text, look.chosen, around] = [typed, "", false]));
    clearTimeout(typing);
    typing = setTimeout(() => signal.aborted || findNames(), typingPause);
  }

  function title() {
    if (!twins) return "Twins";
    const number = more ? `The first ${count(twins.length)} twins` : some(twins.length, "twin");
    return around ? `${number} within two links` : text ? `${number} by that name` : number;
  }

  function side() {
    if (look.chosen) {
      const close = iconButton("close", "Close", () => choose(""));
      return card(look.chosen, close, details ? twinDetails(details, look) : loading());
    }
    const lines = twins?.toSorted((a, b) => byText(a.twin, b.twin)).map(({ twin, updated_at }) => twinLine(twin, updated_at, "", look));
    return card("Choose a twin", "Last event", h("div", { class: "body twin-details" }, lines));
  }

  function draw() {
    const nothing = text || around ? empty("No twin matches") : empty("No twins yet", "Each appears with its source's first event.");
    const stale = select(
      "When a twin is stale",
      staleChoices.map((seconds) => [String(seconds), `Stale after ${duration(seconds)}`]),
      String(look.staleAfter),
      (seconds) => change(() => (look.staleAfter = Number(seconds))),
    );
    render(
      pane,
      heading(
        shape.name,
        more && !around && "There are more. Search for one, or choose one to see its neighbourhood.",
        search("Find twins by name", text, type),
        h("a", { class: "button", href: address("results", shape.name, { rows: "1" }) }, icon("results"), "Rows"),
      ),
      problem && notice("bad", sentence(problem)),
      h(
        "div",
        { class: "twin-panes" },
        card(
          title(),
          [look.chosen !== "" && toggle("Only its neighbourhood", around, (on) => change(() => (around = on))), stale],
          !twins ? loading() : twins.length > 0 ? picture(twins, look, draw) : nothing,
        ),
        side(),
      ),
    );
  }

  // A twin grows old while nothing comes. While the page is paused or cut off, that would be the page's age.
  const ticker = setInterval(() => feeds.paused || feeds.trouble() || document.hidden || draw(), 1000);
  signal.addEventListener("abort", () => clearInterval(ticker));
  findNames();
  followChosen();
  draw();
}
