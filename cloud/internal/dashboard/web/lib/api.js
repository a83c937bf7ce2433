// Calls of the cloud's API, which docs/api.md describes.
import { session } from "./session.js";

/** @typedef {{name: string, type: string}} Column */
/** @typedef {{columns: Column[], rows: any[][], warning?: string, problem?: string}} Result BIGINTs and DECIMALs are strings. */

const maxAnswerBytes = 32 << 20;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {(error: unknown) => boolean} Whether asking again would not help. */
export const isMistake = (error) => error instanceof Refusal && error.status < 500 && error.status !== 429;

/** @type {(error: unknown) => string} */
export const explain = (error) => (error instanceof Refusal ? error.message : "The cloud can't be reached.");

let clockOffset = 0;

/** Returns the cloud's time, as the browser's may be wrong. */
export const now = () => Date.now() + clockOffset;

/** @type {(path: string, options?: {method?: string, body?: object, signal?: AbortSignal, token?: string}) => Promise<Response>} */
export async function call(path, { body, method = body ? "POST" : "GET", signal, token = session.token } = {}) {
  const response = await fetch(path, { method, signal, body: JSON.stringify(body), headers: { Authorization: `Bearer ${token}` } });
  const offset = Date.parse(response.headers.get("Date") ?? "") + 500 - Date.now();
  if (Math.abs(offset - clockOffset) > 3000) clockOffset = Math.abs(offset) > 3000 ? offset : 0; // the header has whole seconds
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw refusal(response.status, answer.error ?? `The answer was HTTP ${response.status}.`, token);
}

/** @type {(status: number, message: string, token: string) => Refusal} */
function refusal(status, message, token) {
  if (status === 401 && token === session.token) session.end(message);
  return new Refusal(status, message);
}

/** @param {Response} response */
async function* pieces(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) yield piece.value;
  } finally {
    reader?.cancel().catch(() => {});
  }
}

/** @type {(sql: string, signal: AbortSignal) => Promise<Result>} */
export async function query(sql, signal) {
  let text = "";
  for await (const piece of pieces(await call("api/v1/query", { body: { sql, format: "json" }, signal }))) {
    text += piece;
    if (text.length > maxAnswerBytes) throw new Refusal(413, "The result is over 32 MiB. Add a filter or a LIMIT, or download it as CSV.");
  }
  return JSON.parse(text);
}

/**
 * Returns the rows of a system table as objects. Its counts fit numbers, and its times become milliseconds.
 * @param {Result} result
 * @returns {any[]}
 */
export function records({ columns, rows }) {
  const readers = columns.map(({ type }) => (type === "BIGINT" ? Number : type.startsWith("TIMESTAMP") ? Date.parse : undefined));
  return rows.map((row) => {
    /** @type {Record<string, any>} */
    const record = {};
    for (const [i, value] of row.entries()) record[columns[i].name] = value === null ? null : (readers[i]?.(value) ?? value);
    return record;
  });
}

/** @type {(signal: AbortSignal, ...selects: string[]) => Promise<any[][]>} */
export const read = (signal, ...selects) => Promise.all(selects.map(async (sql) => records(await query(sql, signal))));

/**
 * Yields a query's whole result after each change, and null for each other sign of life.
 * @param {string} sql
 * @param {AbortSignal} signal
 */
export async function* subscribe(sql, signal) {
  const token = session.token;
  /** @type {Result} */
  let result = { columns: [], rows: [] };
  let rest = "";
  for await (const piece of pieces(await call("api/v1/subscribe", { body: { sql }, signal }))) {
    const before = result;
    rest += piece;
    if (piece.includes("\n")) {
      const events = rest.split("\n\n");
      rest = events.pop() ?? "";
      for (const event of events.filter((text) => text.startsWith("event: "))) {
        const data = JSON.parse(event.slice(event.indexOf("\ndata: ") + 7));
        if (event.startsWith("event: error\n")) throw refusal(data.status, data.error, token);
        if (event.startsWith("event: result\n")) result = data;
        if (event.startsWith("event: change\n")) result = changed(result, data);
      }
    }
    yield result === before ? null : result;
  }
}

/** @typedef {{at: number, row: any[]}} Edit */

/** @type {(result: Result, change: {removed: Edit[], added: Edit[], warning?: string, problem?: string}) => Result} */
function changed({ columns, rows: old }, { removed, added, warning, problem }) {
  const gone = new Set(removed.map(({ at }) => at));
  const kept = old.filter((_, at) => !gone.has(at));
  const rows = [];
  let next = 0;
  for (const { at, row } of added) {
    while (rows.length < at) rows.push(kept[next++]);
    rows.push(row);
  }
  return { columns, rows: rows.concat(kept.slice(next)), warning, problem };
}
