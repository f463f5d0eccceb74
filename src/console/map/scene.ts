import type { Route } from "../api.js";
import type { Network, Site, Wire } from "../network.js";
import { clamp } from "./camera.js";
import type { Camera } from "./camera.js";
import { SEAT } from "./layout.js";
import type { Place } from "./layout.js";
import type { Point } from "./stress.js";

export interface Setting {
  readonly network: Network;
  readonly places: ReadonlyMap<string, Place>;
  readonly camera: Camera;
  readonly selected: string | undefined;
  readonly route: Route | undefined;
}

/** What is to be drawn, in pixels. Everything keeps its size on the screen, whatever the zoom. */
export interface Scene extends Setting {
  readonly spots: ReadonlyMap<string, Spot>;
  readonly strokes: readonly Stroke[];
  readonly onRoute: ReadonlySet<string>;
}

export interface Spot extends Point {
  readonly site: Site;
  readonly place: Place;
  readonly radius: number;
}

export interface Stroke {
  readonly wire: Wire;
  readonly from: Spot;
  readonly to: Spot;
  /** Whether it has an end in a crowd. */
  readonly isSpoke: boolean;
}

/** More nodes than this, in a network or on a route, are drawn more finely. */
export const FEW = 24;

export function sceneOf(setting: Setting): Scene {
  const { network, selected, route } = setting;
  const spots = spotsOf(setting);
  const strokes = network.wires.flatMap((wire) => {
    const [from, to] = [spots.get(wire.from), spots.get(wire.to)];
    if (!from || !to) return [];
    const stroke = { wire, from, to, isSpoke: from.place.hub !== undefined || to.place.hub !== undefined };
    return isShown(stroke, selected) ? stroke : [];
  });
  return {
    ...setting,
    spots,
    strokes,
    onRoute: new Set(route && [route.from, ...route.hops.map(({ via }) => via)]),
  };
}

/** How far a hub's crowd reaches on the screen, with a margin. */
export function rimOf({ place }: Spot, { scale }: Camera): number {
  return (place.reach + 0.8 * SEAT) * scale;
}

function spotsOf({ network, places, camera }: Setting): Map<string, Spot> {
  const spots = new Map<string, Spot>();
  for (const site of network.sites.values()) {
    const place = places.get(site.name);
    if (!place) continue;
    const { scale } = camera;
    const radius =
      place.hub === undefined
        ? clamp(22 * scale, 4, places.size > FEW ? 15 : 20)
        : clamp(0.3 * SEAT * scale, 2, 10);
    spots.set(site.name, { ...camera.toScreen(place), site, place, radius });
  }
  return spots;
}

/** Hundreds of idle second links, each across the whole map, would hide all else. */
function isShown({ wire, from, to, isSpoke }: Stroke, selected: string | undefined): boolean {
  if (!isSpoke || from.place.hub === wire.to || to.place.hub === wire.from) return true;
  const isChosen = [from, to].some(({ site, place }) => site.name === selected && place.hub !== undefined);
  return isChosen || wire.backlog + wire.forth + wire.back > 0;
}
