export interface Point {
  x: number;
  y: number;
}

/** Two points by their index, and how far apart they would like to be. */
export type Spring = readonly [a: number, b: number, length: number];

const ROUNDS = 60;

/** Beyond this many, only some of the points keep their distance from all others. That bounds the work. */
const MAX_PIVOTS = 200;

/** Small graphs are tried from several starts, since one may settle with a crossing. */
const PAIRS_IN_ALL_STARTS = 4000;
const MAX_STARTS = 8;

type Pair = readonly [a: Point, b: Point, distance: number];

/**
 * Places `count` points so that the distance between any two is near that of the shortest path between them: stress,
 * lowered by stochastic gradient descent. The same graph always gets the same places.
 */
export function relax(count: number, springs: readonly Spring[]): Point[] {
  const points = Array.from({ length: count }, () => ({ x: 0, y: 0 }));
  const pairs = pairsOf(points, springs);
  const random = seededRandom();
  let best = { stress: Infinity, points };
  for (let start = Math.min(MAX_STARTS, Math.ceil(PAIRS_IN_ALL_STARTS / pairs.length)); start > 0; start--) {
    for (const point of points) Object.assign(point, { x: random(), y: random() });
    descend(pairs, random);
    const stress = pairs.reduce((sum, [a, b, distance]) => sum + (between(a, b) / distance - 1) ** 2, 0);
    if (stress < best.stress) best = { stress, points: structuredClone(points) };
  }
  return best.points;
}

/** Pushes apart the discs that overlap, as those round a busy hub do. */
export function separate(points: readonly Point[], radii: readonly number[]): Point[] {
  const discs = points.map((point, index) => ({ ...point, radius: radii[index] ?? 0 }));
  for (let round = 0, moved = true; moved && round < ROUNDS; round++) {
    moved = false;
    for (const a of discs) {
      for (const b of discs) {
        if (a === b) break;
        if (between(a, b) > 0.98 * (a.radius + b.radius)) continue;
        approach(a, b, a.radius + b.radius, 1);
        moved = true;
      }
    }
  }
  return discs;
}

export function between(a: Point, b: Point): number {
  return Math.sqrt((a.x - b.x) ** 2 + (a.y - b.y) ** 2);
}

function descend(pairs: Pair[], random: () => number): void {
  const longest = pairs.reduce((most, [, , distance]) => Math.max(most, distance), 0);
  const shortest = pairs.reduce((least, [, , distance]) => Math.min(least, distance), Infinity);
  const [first, last] = [longest ** 2, 0.01 * shortest ** 2];
  for (let round = 0; round < ROUNDS; round++) {
    const step = first * (last / first) ** (round / (ROUNDS - 1));
    shuffle(pairs, random);
    for (const [a, b, distance] of pairs) approach(a, b, distance, Math.min(1, step / distance ** 2));
  }
}

/** Moves both points that `share` of the way to being `distance` apart. */
function approach(a: Point, b: Point, distance: number, share: number): void {
  const apart = between(a, b) || 1;
  const pull = (share * (apart - distance)) / (2 * apart);
  const [dx, dy] = [pull * (a.x - b.x), pull * (a.y - b.y)];
  a.x -= dx;
  a.y -= dy;
  b.x += dx;
  b.y += dy;
}

function pairsOf(points: readonly Point[], springs: readonly Spring[]): Pair[] {
  const neighbours = points.map((): [index: number, length: number][] => []);
  for (const [a, b, length] of springs) {
    neighbours[a]?.push([b, length]);
    neighbours[b]?.push([a, length]);
  }
  // What no path joins is kept at a fair distance.
  const unjoined = springs.reduce((most, [, , length]) => Math.max(most, 2 * length), 300);
  const stride = Math.ceil((points.length / MAX_PIVOTS) ** 2);
  const isPivotAt = (index: number): boolean => index % stride === 0;
  return points.flatMap((point, from) => {
    const isPivot = isPivotAt(from);
    const distances = isPivot ? distancesFrom(from, neighbours) : new Map(neighbours[from]);
    return points.flatMap((other, to): Pair[] => {
      // A pivot has a pair with every point, and any other point with its neighbours. None is made twice.
      const isNew = isPivot ? to > from || !isPivotAt(to) : to > from && !isPivotAt(to) && distances.has(to);
      return isNew ? [[point, other, distances.get(to) ?? unjoined]] : [];
    });
  });
}

/** Along the path of the fewest springs. */
function distancesFrom(from: number, neighbours: readonly [number, number][][]): Map<number, number> {
  const distances = new Map([[from, 0]]);
  for (const [index, distance] of distances) {
    for (const [next, length] of neighbours[index] ?? []) {
      if (!distances.has(next)) distances.set(next, distance + length);
    }
  }
  return distances;
}

function shuffle<Item>(items: Item[], random: () => number): void {
  for (let index = items.length - 1; index > 0; index--) {
    const other = Math.floor(random() * (index + 1));
    [items[index], items[other]] = [items[other] as Item, items[index] as Item];
  }
}

function seededRandom(): () => number {
  let state = 1;
  return () => (state = (state * 48_271) % 0x7fff_ffff) / 0x7fff_ffff;
}
