// The frame around every page: navigation, and whether what it shows is current.
import { h, render } from "../lib/dom.js";
import { feeds } from "../lib/feeds.js";
import { moment, sentence } from "../lib/format.js";
import { address, currentRoute } from "../lib/route.js";
import { session, store, stored } from "../lib/session.js";
import { notice, prose } from "./blocks.js";
import { iconButton } from "./controls.js";
import { demoBar } from "./demo.js";
import { forgetHistory } from "./history.js";
import { icon } from "./icons.js";

/** @type {Map<string, string>} Each has an icon of its name. */
export const sections = new Map(
  Object.entries({ fleet: "Fleet", jobs: "Jobs", results: "Results", sql: "SQL", rejects: "Rejects", cloud: "Cloud" }),
);

const { dataset } = document.documentElement;
dataset.theme = stored("localStorage", "theme");

function switchTheme() {
  const systems = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (dataset.theme || systems) === "dark" ? "light" : "dark";
  dataset.theme = next === systems ? "" : next;
  store("localStorage", "theme", dataset.theme);
}

function signOut() {
  forgetHistory();
  store("localStorage", "token", ""); // even if this tab has another, or a reload would sign in again
  session.end();
}

export const logo = () => [h("img", { src: "dashboard/icon.svg", alt: "", width: 26, height: 26 }), "Blinklist"];

function navigation() {
  const links = [...sections].map(([section, label]) =>
    h(
      "a",
      { href: address(section), "aria-current": section === currentRoute().section && "page" },
      icon(/** @type {import("./icons.js").IconName} */ (section)),
      label,
    ),
  );
  return h("nav", { "aria-label": "Pages" }, links);
}

function pulse() {
  const state = feeds.trouble() ? "Stale" : feeds.paused ? "Paused" : "Live";
  const title = feeds.paused ? "Resume updates" : "Pause updates";
  const onclick = () => feeds.pause(!feeds.paused);
  return h("button", { type: "button", class: `pulse ${state.toLowerCase()}`, title, "aria-label": `${state}. ${title}`, onclick }, state);
}

function staleNotice() {
  const since = feeds.freshAt > 0 && `What you see is from ${moment(feeds.freshAt)}. `;
  return h("div", { class: "stale-notice" }, notice("bad", h("strong", {}, prose(sentence(feeds.trouble()))), " ", since, "Trying again…"));
}

/**
 * @param {HTMLElement} app
 * @param {AbortSignal} signal
 * @param {{name: string, role: string, demo: boolean}} who
 * @returns {(page: HTMLElement) => void} puts a page in it
 */
export function showShell(app, signal, who) {
  const demo = who.demo && demoBar(signal);
  const main = Object.assign(document.createElement("main"), { tabIndex: -1 });
  const draw = () => {
    if (signal.aborted) return;
    main.classList.toggle("stale", !!feeds.trouble());
    render(
      app,
      h("button", { type: "button", class: "skip", onclick: () => main.focus() }, "Skip to the content"),
      h(
        "header",
        { class: "top" },
        h("a", { class: "logo", href: address("fleet") }, logo()),
        navigation(),
        pulse(),
        h("span", { class: "who" }, `${who.name} · ${who.role}`),
        iconButton("theme", "Switch between light and dark", switchTheme),
        iconButton("leave", "Sign out", signOut),
      ),
      demo,
      !!feeds.trouble() && staleNotice(),
      main,
    );
  };
  feeds.watch(signal, draw);
  return (page) => {
    const first = !main.firstChild;
    main.replaceChildren(page);
    draw();
    scrollTo(0, 0);
    if (!first) main.focus({ preventScroll: true });
  };
}
