// Figures for people. Only cell() is for users' own values, and it never rounds.
import { now } from "./api.js";

/** @typedef {number | null | undefined} Figure */

export const none = "–";

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {(spell: (figure: number) => string) => (figure: Figure) => string} */
const orNone = (spell) => (figure) => (typeof figure === "number" ? spell(figure) : none);

/** @param {number} figure */
const rough = (figure) => String(Number(figure.toFixed(Math.abs(figure) < 10 ? 1 : 0)));

export const count = orNone(whole.format);
export const rate = orNone((figure) => (figure >= 1000 ? short.format(figure) : figure > 0 && figure < 0.1 ? "<0.1" : rough(figure)));
export const percent = orNone((share) => `${share > 0.99 && share < 1 ? Math.floor(share * 1000) / 10 : rough(share * 100)}%`);

export const bytes = orNone((size) => {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, Math.abs(size) * 1.024)) / 10));
  return `${rough(size / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
});

export const duration = orNone((seconds) => {
  if (seconds < 90) return `${rough(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${rough(seconds / 3600)} h`;
  return seconds < 730 * 86400 ? `${rough(seconds / 86400)} days` : `${rough(seconds / 86400 / 365)} years`;
});

export const ago = orNone((at) => (now() - at < 3000 ? "just now" : `${duration(Math.floor((now() - at) / 1000))} ago`));
export const moment = orNone((at) => `${new Date(at).toISOString().slice(0, 19).replace("T", " ")} UTC`);

/** @type {(figure: number, noun: string) => string} */
export const some = (figure, noun) => `${count(figure)} ${noun}${figure === 1 ? "" : "s"}`;

/** @type {(names: string[], most: number, total?: number) => string} */
export function list(names, most, total = names.length) {
  const shown = names.slice(0, most);
  return shown.join(", ") + (total > shown.length ? ` and ${count(total - shown.length)} more` : "");
}

/** @type {(text: string) => string} Makes a sentence of one of the cloud's messages. */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

/** @type {(value: any, type: string) => string} */
export function cell(value, type) {
  if (value === null) return "NULL";
  if (typeof value === "object") return JSON.stringify(value);
  if (/^(DOUBLE|FLOAT)/.test(type) && /^-?\d+$/.test(value)) return `${value}.0`;
  return type.startsWith("TIMESTAMP") ? value.replace("T", " ").replace(/Z$/, "") : String(value);
}

/** @type {<T>(items: T[], figure: (item: T) => Figure) => number} */
export const sum = (items, figure) => items.reduce((total, item) => total + (figure(item) ?? 0), 0);

/** Sorts text as people do, with gateway-9 before gateway-10. */
export const byText = new Intl.Collator("en", { numeric: true }).compare;
