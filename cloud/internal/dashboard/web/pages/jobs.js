// The list of jobs.
import { read } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { poll } from "../lib/feeds.js";
import { ago, bytes, count, list, some } from "../lib/format.js";
import { address } from "../lib/route.js";
import { empty, heading, link, status, tags } from "../parts/blocks.js";
import { table } from "../parts/grid.js";

/**
 * A row of _jobs.
 * @typedef {object} Job
 * @property {string} name
 * @property {number | null} version
 * @property {number | null} on_trial
 * @property {number} applied_at
 * @property {string[]} queries
 * @property {string[]} labels
 * @property {number} gateways
 * @property {number} behind
 * @property {number} state_bytes
 */

/** @param {Job} job */
export function jobStatus({ on_trial, behind }) {
  if (on_trial) return status("idle", `Version ${on_trial} on trial`);
  return behind > 0 ? status("warn", `${some(behind, "gateway")} behind`) : status("good", "Up to date");
}

export function noJobs() {
  const advice = "A job is a SQL file. It says what the gateways read, and which views the cloud keeps.";
  return h("div", { class: "card" }, empty("No jobs yet", advice, "blinklist check JOB.sql", "blinklist job apply JOB.sql"));
}

/** @type {import("../main.js").Page} */
export function jobsPage(root, signal) {
  /** @param {Job[][]} tables */
  function show([jobs]) {
    if (jobs.length === 0) return render(root, heading("Jobs"), noJobs());
    if (jobs.length === 1) return location.replace(address("jobs", jobs[0].name));
    const all = table(
      "Jobs",
      jobs,
      { title: "Job", cell: ({ name }) => link("jobs", name) },
      { title: "Version", numeric: true, cell: ({ version }) => count(version) },
      { title: "Rollout", cell: jobStatus },
      { title: "Runs on", cell: ({ labels }) => tags(labels) || "All gateways" },
      { title: "Queries", cell: ({ queries }) => list(queries, 4) },
      { title: "Gateways", numeric: true, cell: ({ gateways }) => count(gateways) },
      { title: "State", numeric: true, cell: ({ state_bytes }) => bytes(state_bytes) },
      { title: "Applied", numeric: true, cell: ({ applied_at }) => ago(applied_at) },
    );
    render(root, heading("Jobs", some(jobs.length, "job")), h("div", { class: "card" }, all));
  }

  poll(signal, (signal) => read(signal, "SELECT * FROM _jobs ORDER BY name"), show);
}
