// Where twins are drawn: by their positions if they have any, and else near those that they link to.

/** @typedef {import("./twins.js").Twin} Twin */
/** @typedef {{x: number, y: number}} Point */

export const [width, height] = [900, 600];
const margin = 56;
const spacing = 24;

/** @type {(a: number[], b: number[]) => number} */
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

/** @type {(twins: Twin[]) => Point[]} Keeps each one's direction and distance from their middle, so the poles and the date line are as anywhere. */
function project(twins) {
  const vectors = twins.map(({ latitude, longitude }) => {
    const [north, east] = [latitude, longitude].map((degrees) => (Number(degrees) * Math.PI) / 180);
    return [Math.cos(north) * Math.cos(east), Math.cos(north) * Math.sin(east), Math.sin(north)];
  });
  const [x, y, z] = [0, 1, 2].map((axis) => vectors.reduce((sum, vector) => sum + vector[axis], 0));
  const [north, east] = [Math.atan2(z, Math.hypot(x, y)), Math.atan2(y, x)];
  const [sinN, cosN, sinE, cosE] = [Math.sin(north), Math.cos(north), Math.sin(east), Math.cos(east)];
  return vectors.map((vector) => {
    const [right, up] = [dot(vector, [-sinE, cosE, 0]), dot(vector, [-sinN * cosE, -sinN * sinE, cosN])];
    const aside = Math.hypot(right, up);
    const stretch = aside && Math.atan2(aside, dot(vector, [cosN * cosE, cosN * sinE, sinN])) / aside;
    return { x: right * stretch, y: -up * stretch };
  });
}

/** @type {(points: Point[], mostScale: number) => Point[]} Centres them in the picture, at one scale for both axes. */
function fit(points, mostScale) {
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  const scale = Math.min(mostScale, (width - 2 * margin) / (right - left), (height - 2 * margin) / (bottom - top));
  return points.map(({ x, y }) => ({ x: width / 2 + (x - (left + right) / 2) * scale, y: height / 2 + (y - (top + bottom) / 2) * scale }));
}

/**
 * Returns a place for each twin. Those that have no position start from where they were.
 * @param {Twin[]} twins
 * @param {Map<string, Point>} before
 */
export function layOut(twins, before) {
  const placed = twins.filter(({ latitude, longitude }) => typeof latitude === "number" && typeof longitude === "number");
  const homes = new Map(fit(project(placed), 1e9).map((point, i) => [placed[i].twin, point]));
  const nodes = twins.map(({ twin }, i) => {
    const spiral = { x: width / 2 + 20 * Math.sqrt(i + 1) * Math.cos(i * 2.4), y: height / 2 + 20 * Math.sqrt(i + 1) * Math.sin(i * 2.4) };
    return { ...(homes.get(twin) ?? before.get(twin) ?? spiral), home: homes.get(twin), dx: 0, dy: 0, degree: 1 };
  });
  const numbers = new Map(twins.map(({ twin }, i) => [twin, i]));
  const springs = twins.flatMap(({ links }, i) =>
    links.filter(({ peer }) => numbers.has(peer)).map(({ peer }) => [nodes[i], nodes[numbers.get(peer) ?? i]]),
  );
  for (const node of springs.flat()) node.degree++;
  const room = Math.min(130, 0.7 * Math.sqrt((width * height) / nodes.length));
  const steps = twins.every(({ twin }) => homes.has(twin) || before.has(twin)) ? 20 : 200;
  for (let left = steps; left > 0; left--) {
    for (const [a, b] of springs) {
      [a.dx, a.dy] = [a.dx + (b.x - a.x) / a.degree / 4, a.dy + (b.y - a.y) / a.degree / 4];
      [b.dx, b.dy] = [b.dx + (a.x - b.x) / b.degree / 4, b.dy + (a.y - b.y) / b.degree / 4];
    }
    for (const [i, a] of nodes.entries()) {
      if (a.home) [a.dx, a.dy] = [(a.home.x - a.x) / 8, (a.home.y - a.y) / 8];
      for (const [k, b] of nodes.entries()) {
        const same = a.x === b.x && a.y === b.y;
        const [x, y] = same ? [Math.cos(i * 2.4), Math.sin(i * 2.4)] : [a.x - b.x, a.y - b.y];
        const [apart, wanted] = [Math.hypot(x, y), a.home ? (b.home ? spacing : 0) : b.home ? room : 1.6 * room];
        const push = i !== k && apart < wanted ? (wanted - apart) / apart / 3 : 0;
        [a.dx, a.dy] = [a.dx + x * push, a.dy + y * push];
      }
      const brake = Math.min(1, (1 + left / 5) / Math.hypot(a.dx, a.dy));
      a.x = Math.min(width - margin, Math.max(margin, a.x + a.dx * brake));
      a.y = Math.min(height - margin / 1.5, Math.max(margin / 2, a.y + a.dy * brake));
      a.dx = a.dy = 0;
    }
  }
  return new Map(twins.map(({ twin }, i) => [twin, { x: nodes[i].x, y: nodes[i].y }]));
}
