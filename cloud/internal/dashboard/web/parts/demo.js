// The switches of `blinklist demo`. A real cloud has no such route.
import { call } from "../lib/api.js";
import { h, host, render } from "../lib/dom.js";
import { poll } from "../lib/feeds.js";
import { toggle } from "./controls.js";

/** @param {AbortSignal} signal */
export function demoBar(signal) {
  const bar = host("demo");
  bar.role = "region";
  bar.ariaLabel = "The demo's links";

  /** @type {(gateway: string, up: boolean) => Promise<void>} */
  async function set(gateway, up) {
    const answer = call(`demo/links/${encodeURIComponent(gateway)}`, { method: "PUT", body: { up }, signal });
    await answer.then((response) => response.json()).then(draw, () => {}); // the switch stays, and the next poll says why
  }

  /** @param {{gateway: string, up: boolean}[]} links */
  function draw(links) {
    const switches = links.map(({ gateway, up }) => toggle(gateway, up, (on) => set(gateway, on), { "aria-label": `Link of ${gateway}` }));
    render(
      bar,
      h("p", {}, h("strong", {}, "Demo"), h("span", {}, " Cut a gateway's link, and watch the results heal when it returns.")),
      h("div", {}, switches),
    );
  }

  poll(signal, async (signal) => (await call("demo/links", { signal })).json(), draw);
  return bar;
}
