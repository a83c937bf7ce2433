// The console's past queries, newest first. They stay in this browser until the user signs out.
import { store, stored } from "../lib/session.js";

const most = 30;

/** @returns {string[]} */
export function pastQueries() {
  try {
    return JSON.parse(stored("localStorage", "history")).map(String);
  } catch {
    return [];
  }
}

/** @param {string} sql */
export function keepQuery(sql) {
  store("localStorage", "history", JSON.stringify([sql, ...pastQueries().filter((past) => past !== sql)].slice(0, most)));
}

export function forgetHistory() {
  store("localStorage", "history", "");
  store("sessionStorage", "draft", "");
}
