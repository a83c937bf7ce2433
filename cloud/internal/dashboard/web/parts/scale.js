// Axes.

/** @typedef {{at: number, label: string}} Tick */

/**
 * Returns round values, of which the first and the last enclose the range.
 * @type {(low: number, high: number) => Tick[]}
 */
export function valueTicks(low, high) {
  if (low >= 0 && low <= high / 2) low = 0;
  const size = Math.max(Math.abs(low), Math.abs(high));
  if (high - low <= size * 1e-12) [low, high] = size === 0 ? [0, 1] : [Math.min(0, low), Math.max(0, high)];
  const least = high / 5 - low / 5;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  if (!Number.isFinite((last - first) * step)) return [low, high].map((at) => ({ at, label: at.toExponential(1) }));
  const digits = Math.max(3, Math.ceil(Math.log10(Math.max(size, step) / step)) + 1);
  const notation = size >= 1e15 || step < 1e-6 ? "scientific" : size >= 1e5 ? "compact" : "standard";
  const { format } = new Intl.NumberFormat("en", { notation, maximumSignificantDigits: digits });
  return Array.from({ length: last - first + 1 }, (_, i) => ({ at: (first + i) * step, label: format((first + i) * step) }));
}

const [second, minute, hour, day] = [1000, 60_000, 3_600_000, 86_400_000];
const timeSteps = [
  ...[1, 2, 5, 10, 30].flatMap((n) => [n * second, n * minute]),
  ...[1, 3, 6, 12].map((n) => n * hour),
  ...[1, 2, 7, 14, 28, 91].map((n) => n * day),
].sort((a, b) => a - b);

/** @type {(from: number, to: number, most: number) => Tick[]} In UTC. Midnight shows the date. */
export function timeTicks(from, to, most) {
  const least = (to - from) / Math.max(1, most);
  const step = timeSteps.find((step) => step >= least) ?? Math.ceil(least / day) * day;
  const ticks = [];
  for (let at = Math.ceil(from / step) * step; at <= to; at += step) {
    const text = new Date(at).toISOString();
    ticks.push({ at, label: at % day === 0 ? text.slice(0, 10) : text.slice(11, step < minute ? 19 : 16) });
  }
  return ticks;
}
