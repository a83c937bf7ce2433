// What the cloud knows of gateways, and what counts as trouble.
import { duration } from "./format.js";

/**
 * A row of _gateways with its row of _vitals, which it may lack.
 * @typedef {object} Gateway
 * @property {string} name
 * @property {string} state
 * @property {number | null} last_contact
 * @property {string[]} labels
 * @property {string} version
 * @property {string[]} offloaded
 * @property {string[]} problems
 * @property {string[]} jobs
 * @property {boolean | null} estimated
 * @property {number | null} cpu
 * @property {number | null} messages_per_second
 * @property {number | null} disk_left_seconds
 * @property {number | null} backlog_bytes
 * @property {number | null} memory_bytes
 * @property {number | null} received_bytes
 * @property {number | null} saved_bytes
 */

const lowDiskSeconds = 24 * 3600;

/** @param {string} more columns, each after a comma */
export const gatewayQuery = (more = "") =>
  `SELECT name, state, last_contact, labels, version, offloaded, problems, jobs, estimated, cpu, messages_per_second, disk_left_seconds,
    backlog_bytes, memory_bytes, received_bytes, saved_bytes${more} FROM _gateways LEFT JOIN _vitals ON name = gateway`;

/** @type {Record<string, [import("../parts/blocks.js").Tone, string]>} */
const states = {
  connected: ["good", "Connected"],
  offline: ["warn", "Offline"],
  invited: ["idle", "Invited"],
  expired: ["idle", "Expired"],
};

/** @type {(gateway: Gateway) => [import("../parts/blocks.js").Tone, string]} */
export const stateOf = ({ state }) => states[state] ?? ["idle", state];

/** @type {(gateway: Gateway) => boolean} */
export const hasJoined = ({ state }) => state === "connected" || state === "offline";

/** @type {(gateway: Gateway) => string[]} Its own problems, and those that its figures show. */
export function problemsOf({ state, problems, disk_left_seconds: left }) {
  if (state === "expired") return ["its invitation has expired"];
  if (state !== "offline" || left === null || left >= lowDiskSeconds) return problems;
  return [left > 0 ? `its disk budget may be full in ${duration(left)}` : "its disk budget may be full", ...problems];
}

/** @type {(gateway: Gateway) => number} Zero for one that needs no attention. */
export const urgency = (gateway) => (problemsOf(gateway).length > 0 ? 2 : 0) + (gateway.state === "offline" ? 1 : 0);

/** @type {(gateway: Gateway) => {query: string, cut: string, reason: string}[]} The queries that are not at partials, raw ones first. */
export function offloadsOf({ offloaded }) {
  const all = offloaded.map((text) => {
    const [, query = text, cut = "", reason = ""] = /^(.*?) at (rows|raw): (.*)$/s.exec(text) ?? [];
    return { query, cut, reason };
  });
  return all.sort((a, b) => Number(b.cut === "raw") - Number(a.cut === "raw"));
}

/** @type {(gateway: Gateway, figure: number | null, spell: (figure: number | null) => string) => string} Marks an offline gateway's. */
export const estimate = ({ estimated }, figure, spell) => (estimated && figure !== null ? "≈ " : "") + spell(figure);
