// Keeps pages up to date, and knows when they are not. Views are followed, and system tables are polled: without HTTP/2 a
// browser has only six connections to a server, for all of its tabs. For that reason too, a hidden tab rests.
import { explain, isMistake, now, subscribe } from "./api.js";

const retryPause = 2000;
const pollTimeout = 20_000;
const silenceTimeout = 35_000; // the cloud says something every 15 s

/** @type {Map<object, string>} */
const troubles = new Map();
const changes = new EventTarget();
const announce = () => changes.dispatchEvent(new Event("change"));
document.addEventListener("visibilitychange", announce);

export const feeds = {
  paused: false,
  /** When all that is shown was last known to be current, or zero. */
  freshAt: 0,
  /** Why it no longer is. */
  trouble: () => troubles.values().next().value ?? "",

  /** @param {boolean} paused */
  pause(paused) {
    feeds.paused = paused;
    announce();
  },

  /** @type {(signal: AbortSignal, listener: () => void) => void} */
  watch: (signal, listener) => changes.addEventListener("change", listener, { signal }),
};

const resting = () => feeds.paused || document.hidden;

/** @type {(signal: AbortSignal, milliseconds: number) => Promise<void>} Waits that long, and until the page is watched. */
function rest(signal, milliseconds) {
  return new Promise((resolve) => {
    setTimeout(() => {
      const over = new AbortController();
      const check = () => {
        if (resting() && !signal.aborted) return;
        over.abort();
        resolve();
      };
      feeds.watch(over.signal, check);
      check();
    }, milliseconds);
  });
}

/** @type {(signal: AbortSignal) => (trouble?: string) => void} Returns what one feed tells how it fares. */
function reporter(signal) {
  const feed = {};
  signal.addEventListener("abort", () => troubles.delete(feed) && announce());
  return (trouble) => {
    if (signal.aborted) return;
    if (trouble) troubles.set(feed, trouble);
    else troubles.delete(feed);
    if (troubles.size === 0) feeds.freshAt = now();
    announce();
  };
}

/**
 * Loads and shows something again and again. A slow cloud is asked less often.
 * @template T
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {(loaded: T) => void} show
 * @param {() => number} pause in milliseconds
 */
export async function poll(signal, load, show, pause = () => 2000) {
  const report = reporter(signal);
  while (!signal.aborted) {
    const began = performance.now();
    await load(AbortSignal.any([signal, AbortSignal.timeout(pollTimeout)])).then(
      (loaded) => {
        report();
        if (!signal.aborted) show(loaded);
      },
      (error) => report(explain(error)),
    );
    await rest(signal, Math.max(pause(), Math.min(4 * (performance.now() - began), pollTimeout)));
  }
}

/**
 * Shows a query's result whenever it changes, through any outage, until the cloud finds fault with the query.
 * @param {AbortSignal} signal
 * @param {string} sql
 * @param {(result: import("./api.js").Result) => void} show
 * @param {(message: string) => void} fail
 */
export async function follow(signal, sql, show, fail) {
  const report = reporter(signal);
  while (!signal.aborted) {
    const attempt = new AbortController();
    let watchdog = setTimeout(() => attempt.abort(), silenceTimeout);
    /** @type {import("./api.js").Result | undefined} */
    let latest;
    feeds.watch(attempt.signal, () => latest && resting() && attempt.abort("resting"));
    try {
      for await (const result of subscribe(sql, AbortSignal.any([signal, attempt.signal]))) {
        if (signal.aborted) return;
        clearTimeout(watchdog);
        watchdog = setTimeout(() => attempt.abort(), silenceTimeout);
        latest = result ?? latest;
        if (result) show(result);
        if (latest) report(latest.problem);
      }
      report("The cloud has hung up.");
    } catch (error) {
      if (isMistake(error)) {
        report();
        return signal.aborted ? undefined : fail(explain(error));
      }
      if (attempt.signal.reason !== "resting") report(explain(error));
    } finally {
      clearTimeout(watchdog);
      attempt.abort();
    }
    await rest(signal, attempt.signal.reason === "resting" ? 0 : retryPause);
  }
}

/**
 * Returns a function that gives a new signal, and aborts the one that it gave before.
 * @param {AbortSignal} signal aborts them all
 */
export function turns(signal) {
  let turn = new AbortController();
  return () => {
    turn.abort();
    turn = new AbortController();
    return AbortSignal.any([signal, turn.signal]);
  };
}
