import { svg } from "../lib/dom.js";

const circle = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";

const paths = {
  fleet: "M2 2.5h12v4.5H2zM2 9h12v4.5H2zM4.5 4.75h.01M4.5 11.25h.01",
  jobs: "M1.5 6h4v4h-4zM10.5 2h4v4h-4zM10.5 10h4v4h-4zM5.5 8H8M10.5 4H8v8h2.5",
  results: "M2 2v12h12M5 10l2.5-3.5 2.5 2L13.5 4",
  sql: "M3 4l4 4-4 4M8.5 12.5H13",
  rejects: `${circle}M3.6 3.6l8.8 8.8`,
  cloud: "M4.5 13a3.2 3.2 0 0 1-.4-6.4 4.1 4.1 0 0 1 8 .4 3 3 0 0 1-.6 6z",
  good: `${circle}M5.3 8.2l1.9 1.9 3.5-4`,
  warn: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5h.01",
  bad: `${circle}M8 4.8v3.7M8 11h.01`,
  idle: `${circle}M8 4.5V8l2.3 1.5`,
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.5 10.5L14 14",
  theme: "M13.5 9.5A6 6 0 0 1 6.5 2.5a6 6 0 1 0 7 7z",
  leave: "M6 2.5H2.5v11H6M10.5 5l3 3-3 3M13.5 8H6",
  download: "M8 2v8M4.5 7L8 10.5 11.5 7M2.5 13.5h11",
  run: "M4.5 2.8v10.4L13 8z",
  close: "M4 4l8 8M12 4l-8 8",
  up: "M8 13V3M4.5 6.5L8 3l3.5 3.5",
  down: "M8 3v10M4.5 9.5L8 13l3.5-3.5",
};

/** @typedef {keyof typeof paths} IconName */

/** @param {IconName} name */
export const icon = (name) => svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: paths[name] }));
