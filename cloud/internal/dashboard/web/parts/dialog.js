// The one dialog, which shows a row or a step in full.
import { h, render } from "../lib/dom.js";
import { iconButton } from "./controls.js";

const dialog = document.body.appendChild(document.createElement("dialog"));
dialog.setAttribute("aria-labelledby", "dialog-title");
dialog.onmousedown = (event) => event.target === dialog && dialog.close();

/** @type {(title: string, ...body: import("../lib/dom.js").View[]) => void} */
export function openDialog(title, ...body) {
  const header = h("header", {}, h("h2", { id: "dialog-title" }, title), iconButton("close", "Close", closeDialog));
  render(dialog, header, h("div", { class: "body" }, body));
  dialog.showModal();
}

export function closeDialog() {
  dialog.close();
  render(dialog);
}
