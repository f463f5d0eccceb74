import { byName } from "../format.js";
import { relax, separate } from "./stress.js";
import type { Point, Spring } from "./stress.js";

export interface Graph {
  readonly nodes: readonly { readonly name: string; readonly transit: boolean }[];
  readonly links: readonly { readonly from: string; readonly to: string; readonly backup: boolean }[];
}

export interface Place extends Point {
  /** The node that it is drawn around, if it is one of a crowd. */
  readonly hub?: string;
  /** How far the crowd around it reaches. */
  readonly reach: number;
}

export interface Box {
  readonly left: number;
  readonly top: number;
  readonly right: number;
  readonly bottom: number;
}

interface Seat {
  readonly radius: number;
  readonly angle: number;
}

/** Fewer ends than this at one node are drawn like any other node. */
const MIN_CROWD = 9;

/** Between the nodes of a crowd, and between its rings. */
export const SEAT = 26;
const FIRST_RING = 86;
const MAX_AISLES = 6;
const LINK_LENGTH = 150;

/** Screens are wider than they are high. */
const ASPECT = 1.7;

/**
 * Where each node goes. A large network is mostly ends, such as stores, that hang on a few hubs. Those sit in rings round
 * their hub, in the order of their names, and only the rest is laid out as a graph.
 */
export function layOut(graph: Graph): Map<string, Place> {
  const crowds = crowdsOf(graph);
  const seated = new Set([...crowds.values()].flat());
  const core = graph.nodes.map(({ name }) => name).filter((name) => !seated.has(name));
  const indexes = new Map(core.map((name, index) => [name, index]));
  const reaches = core.map((name) => seatsOf(crowds.get(name)?.length ?? 0, []).at(-1)?.radius ?? 0);
  const springs = graph.links.flatMap(({ from, to }): Spring[] => {
    const [a, b] = [indexes.get(from), indexes.get(to)];
    if (a === undefined || b === undefined) return [];
    return [[a, b, LINK_LENGTH + (reaches[a] ?? 0) + (reaches[b] ?? 0)]];
  });
  const radii = reaches.map((reach) => reach + 1.5 * SEAT);
  const points = widen(level(separate(relax(core.length, springs), radii)));

  const places = new Map<string, Place>();
  for (const [index, hub] of core.entries()) {
    const { x = 0, y = 0 } = points[index] ?? {};
    const crowd = crowds.get(hub) ?? [];
    const aisles = springs
      .filter(([a, b]) => a === index || b === index)
      .flatMap(([a, b]) => points[a === index ? b : a] ?? [])
      .map((other) => Math.atan2(other.y - y, other.x - x));
    const seats = seatsOf(crowd.length, aisles);
    places.set(hub, { x, y, reach: seats.at(-1)?.radius ?? 0 });
    for (const [seat, { radius, angle }] of seats.entries()) {
      places.set(crowd[seat] ?? "", {
        x: x + radius * Math.cos(angle),
        y: y + radius * Math.sin(angle),
        hub,
        reach: 0,
      });
    }
  }
  return places;
}

export function boxAround(points: Iterable<Point>): Box {
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const { x, y } of points) {
    [left, right] = [Math.min(left, x), Math.max(right, x)];
    [top, bottom] = [Math.min(top, y), Math.max(bottom, y)];
  }
  return { left, top, right, bottom };
}

/** By hub. An end carries nobody else's messages, or has only one neighbour to carry them to. */
function crowdsOf({ nodes, links }: Graph): Map<string, string[]> {
  const neighbours = new Map(nodes.map(({ name }) => [name, [] as string[]]));
  for (const { from, to } of links.filter(({ backup }) => !backup)) {
    neighbours.get(from)?.push(to);
    neighbours.get(to)?.push(from);
  }
  const ends = new Set(
    nodes
      .filter(({ name, transit }) => !transit || neighbours.get(name)?.length === 1)
      .map(({ name }) => name),
  );
  const crowds = new Map<string, string[]>();
  for (const end of [...ends].sort(byName)) {
    const choices = neighbours.get(end) ?? [];
    const hub = choices.find((name) => !ends.has(name)) ?? choices.find(isCrowded);
    if (hub === undefined || isCrowded(end)) continue;
    const crowd = crowds.get(hub) ?? [];
    crowd.push(end);
    crowds.set(hub, crowd);
  }
  return new Map([...crowds].filter(([, crowd]) => crowd.length >= MIN_CROWD));

  function isCrowded(name: string): boolean {
    return (neighbours.get(name)?.length ?? 0) >= MIN_CROWD;
  }
}

/** The fewest rings that will do, all about as full. An aisle is left free at each angle at which a link leaves the hub. */
function seatsOf(count: number, aisles: readonly number[]): Seat[] {
  const radii: number[] = [];
  for (let room = 0; room < count;) {
    const radius = FIRST_RING + SEAT * radii.length;
    room += ring(radius, SEAT, aisles).length;
    radii.push(radius);
  }
  let gap = SEAT;
  const spacedBy = (each: number): Seat[] => radii.flatMap((radius) => ring(radius, each, aisles));
  while (count > 0 && spacedBy(gap + 0.5).length >= count) gap += 0.5;
  return spacedBy(gap).slice(0, count);
}

function ring(radius: number, gap: number, aisles: readonly number[]): Seat[] {
  const [first = -Math.PI / 2] = aisles;
  const places = Math.floor((2 * Math.PI * radius) / gap);
  return Array.from({ length: places }, (_, index) => ({
    radius,
    angle: first + (2 * Math.PI * index) / places,
  })).filter(({ angle }) =>
    aisles.slice(0, MAX_AISLES).every((aisle) => Math.cos(angle - aisle) < Math.cos((0.8 * SEAT) / radius)),
  );
}

/** Turns the points until they take the least room and lie flat, with the first of them towards the upper left. */
function level(points: readonly Point[]): Point[] {
  let best = { area: Infinity, points: [...points] };
  for (let degrees = 0; degrees < 180; degrees += 0.25) {
    const [cos, sin] = [Math.cos((degrees * Math.PI) / 180), Math.sin((degrees * Math.PI) / 180)];
    const turned = points.map(({ x, y }) => ({ x: x * cos - y * sin, y: x * sin + y * cos }));
    const { left, top, right, bottom } = boxAround(turned);
    const area = (right - left + 2 * LINK_LENGTH) * (bottom - top + LINK_LENGTH);
    if (area < best.area) best = { area, points: turned };
  }
  const { left, top, right, bottom } = boxAround(best.points);
  const centred = best.points.map(({ x, y }) => ({ x: x - (left + right) / 2, y: y - (top + bottom) / 2 }));
  const leaning = (axis: keyof Point): number =>
    -Math.sign(centred.find((point) => Math.abs(point[axis]) > SEAT)?.[axis] ?? -1);
  const [flipX, flipY] = [leaning("x"), leaning("y")];
  // Lines that are all but level look like a mistake.
  const flat = bottom - top < SEAT ? 0 : 1;
  return centred.map(({ x, y }) => ({ x: x * flipX, y: y * flipY * flat }));
}

function widen(points: readonly Point[]): Point[] {
  const { left, top, right, bottom } = boxAround(points);
  const factor = Math.max(1, (ASPECT * (bottom - top)) / (right - left || 1));
  return points.map(({ x, y }) => ({ x: x * factor, y }));
}
