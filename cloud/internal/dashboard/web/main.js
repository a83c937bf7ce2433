// Signs in, and then shows the page that the address names.
import { call, explain, Refusal } from "./lib/api.js";
import { host, render } from "./lib/dom.js";
import { feeds, turns } from "./lib/feeds.js";
import { currentRoute } from "./lib/route.js";
import { session } from "./lib/session.js";
import { cloudPage } from "./pages/cloud.js";
import { consolePage } from "./pages/console.js";
import { fleetPage } from "./pages/fleet.js";
import { gatewayPage } from "./pages/gateway.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { rejectsPage } from "./pages/rejects.js";
import { resultsPage } from "./pages/results.js";
import { signInPage, unreachablePage } from "./pages/signin.js";
import { loading } from "./parts/blocks.js";
import { closeDialog } from "./parts/dialog.js";
import { sections, showShell } from "./parts/shell.js";

/** @typedef {(root: HTMLElement, signal: AbortSignal, route: import("./lib/route.js").Route) => void} Page It runs until the signal. */

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const nextSession = turns(new AbortController().signal);

/** @type {(route: import("./lib/route.js").Route) => Page} */
function pageOf({ section, name }) {
  if (section === "jobs") return name ? jobPage : jobsPage;
  if (section === "fleet" && name) return gatewayPage;
  return (
    new Map(Object.entries({ results: resultsPage, sql: consolePage, rejects: rejectsPage, cloud: cloudPage })).get(section) ?? fleetPage
  );
}

async function start(reason = "") {
  const signal = nextSession();
  closeDialog();
  if (!session.token) return signInPage(app, reason, start);
  let who;
  try {
    const response = await call("api/v1/whoami", { signal });
    who = { ...(await response.json()), demo: response.headers.has("Blinklist-Demo") };
  } catch (error) {
    if (signal.aborted || (error instanceof Refusal && error.status === 401)) return;
    unreachablePage(app, explain(error));
    setTimeout(() => signal.aborted || start(), 2000);
    return;
  }
  const nextPage = turns(signal);
  const showPage = showShell(app, signal, who);
  const open = () => {
    const [route, root, pageSignal] = [currentRoute(), host("page"), nextPage()];
    closeDialog();
    feeds.pause(false);
    document.title = [route.name, sections.get(route.section), "Blinklist"].filter(Boolean).join(" · ");
    render(root, loading());
    showPage(root);
    pageOf(route)(root, pageSignal, route);
  };
  addEventListener("hashchange", open, { signal });
  open();
}

session.onEnd = start;
addEventListener("hashchange", () => session.beginFromAddress() && start());
session.beginFromAddress();
start();
