import { call, explain, Refusal } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { session } from "../lib/session.js";
import { notice, prose } from "../parts/blocks.js";
import { logo } from "../parts/shell.js";

/** @type {(app: HTMLElement, ...body: import("../lib/dom.js").View[]) => void} */
function show(app, ...body) {
  render(app, h("main", { class: "gate" }, h("div", { class: "logo" }, logo()), h("div", { class: "card" }, body)));
}

/** @type {(message: string) => string} The cloud's own advice for a wrong token is for the command line. */
const refusalOf = (message) => (message.includes("missing or wrong") ? "The cloud doesn't know this token." : sentence(message));

/**
 * @param {HTMLElement} app
 * @param {string} reason why the last session ended, unless by the user's wish
 * @param {() => void} done
 */
export function signInPage(app, reason, done) {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function onsubmit(event) {
    event.preventDefault();
    const form = new FormData(event.target);
    const token = String(form.get("token")).trim();
    if (!/^[ -~]+$/.test(token)) return draw("That is no token: it is empty, or has characters that tokens don't have.");
    try {
      await call("api/v1/whoami", { token });
    } catch (error) {
      return draw(error instanceof Refusal ? refusalOf(error.message) : explain(error));
    }
    session.begin(token, form.has("lasting"));
    done();
  }

  /** @param {string} problem */
  function draw(problem) {
    const exposed = !isSecureContext && notice("warn", "This connection is not encrypted, so the network can read your token.");
    show(
      app,
      h(
        "form",
        { method: "post", onsubmit },
        h("h1", {}, "Sign in"),
        problem && notice("bad", prose(problem)),
        exposed,
        h("input", { hidden: true, autocomplete: "username", value: "blinklist" }), // password managers file a token under it
        h(
          "label",
          { class: "field" },
          "API token",
          h("input", { id: "token", name: "token", type: "password", required: true, autocomplete: "current-password" }),
        ),
        h("label", { class: "row" }, h("input", { name: "lasting", type: "checkbox" }), "Stay signed in on this device"),
        h("button", { type: "submit", class: "button primary" }, "Sign in"),
      ),
      h("footer", {}, h("p", {}, "A read-only token shows everything. To make one:"), h("pre", {}, "blinklist token create dashboard")),
    );
    document.getElementById("token")?.focus();
  }

  document.title = "Sign in · Blinklist";
  draw(reason && `You were signed out. ${refusalOf(reason)}`);
}

/** @type {(app: HTMLElement, problem: string) => void} For a browser that has a token, which can't be checked yet. */
export function unreachablePage(app, problem) {
  const leave = h("button", { type: "button", class: "button", onclick: () => session.end() }, "Use another token");
  show(
    app,
    h("div", { class: "stack" }, h("h1", {}, "Waiting for the cloud"), notice("bad", prose(sentence(problem)), " Trying again…"), leave),
  );
}
