// What the labels of the map say, and where each would like to be.
import { compact, rate } from "../format.js";
import { sum } from "../network.js";
import type { Label } from "./labels.js";
import { SEAT } from "./layout.js";
import { FEW, rimOf } from "./scene.js";
import type { Scene, Spot, Stroke } from "./scene.js";

/** Once the nodes of a crowd are this many pixels apart, there is room to name them all. */
const ROOMY_SEAT = 60;

/** By how much a callout may be turned about its hub to find room, in radians. */
const TURNS = [0, 0.25, -0.25, 0.5, -0.5, 0.8, -0.8, 1.1, -1.1];

/** The weightiest first. */
export function captionsOf({ camera, selected, route, spots, strokes, onRoute }: Scene): Label[] {
  const seen = [...spots.values()].filter((spot) => camera.sees(spot));
  const {
    chosen = [],
    hubs = [],
    troubled = [],
    rest = [],
  } = Object.groupBy(seen, ({ site, place }) => {
    if (site.name === selected || (onRoute.size <= FEW && onRoute.has(site.name))) return "chosen";
    return place.hub === undefined ? "hubs" : site.health === "good" ? "rest" : "troubled";
  });
  const isRoomy = SEAT * camera.scale >= ROOMY_SEAT;
  const name = (spot: Spot): Label => {
    const hub = isRoomy ? undefined : spots.get(spot.place.hub ?? "");
    return hub ? callout(spot, hub, rimOf(hub, camera)) : nameplate(spot);
  };
  const weightOf = ({ site }: Spot): number => (site.health === "good" ? 0 : spots.size) + site.wires.length;
  return [
    ...[...chosen, ...hubs.sort((a, b) => weightOf(b) - weightOf(a))].map(name),
    ...strokes.filter(({ isSpoke }) => !isSpoke).flatMap(wireLabel),
    ...(isRoomy ? [...troubled, ...rest] : troubled.slice(0, route ? 0 : FEW)).map(name),
  ];
}

function nameplate({ x, y, radius, site, place }: Spot): Label {
  const { name, health, presence, report } = site;
  const detail =
    health === "away" ? presence : report?.queued ? `${compact(report.queued)} queued` : undefined;
  return {
    key: name,
    text: name,
    detail: place.reach === 0 ? detail : undefined,
    kind: place.hub === undefined ? "name" : "name minor",
    spots(width, height) {
      const [dx, dy] = [width / 2 + radius + 3, height / 2 + radius + 3];
      return [
        { x, y: y + dy },
        { x, y: y - dy },
        { x: x + dx, y },
        { x: x - dx, y },
      ];
    },
  };
}

/** It stands outside the crowd, where it hides nobody, with a line to its node. */
function callout(spot: Spot, hub: Spot, rim: number): Label {
  const { name, health, wires } = spot.site;
  const waiting = sum(wires, ({ state, backlog }) => (state === "up" ? 0 : backlog));
  const bearing = Math.atan2(spot.y - hub.y, spot.x - hub.x);
  return {
    key: name,
    text: waiting > 0 ? `${name} · ${compact(waiting)} waiting` : name,
    kind: `pill callout ${health}`,
    pointsAt: spot,
    spots: (width, height) => [
      ...TURNS.map((turn) => {
        const [cos, sin] = [Math.cos(bearing + turn), Math.sin(bearing + turn)];
        return { x: hub.x + (rim + width / 2) * cos, y: hub.y + (rim + height / 2) * sin };
      }),
      ...nameplate(spot).spots(width + 8, height + 8),
    ],
  };
}

function wireLabel({ wire, from, to }: Stroke): Label[] {
  const { key, state, backlog, forth, back } = wire;
  const flow = forth + back;
  const words = [
    state === "up" ? flow > 0 && rate(flow) : state !== "unknown" && state,
    // A link in full flow always has a moment's worth on its way.
    backlog > flow && `${compact(backlog)} waiting`,
  ].filter((word) => word !== false);
  if (words.length === 0) return [];
  // The middle of what the crowds leave free.
  const length = Math.hypot(to.place.x - from.place.x, to.place.y - from.place.y);
  const middle = 0.5 + (from.place.reach - to.place.reach) / (2 * length);
  const spots = [0, -0.1, 0.1, -0.2, 0.2].map((shift) => ({
    x: from.x + (middle + shift) * (to.x - from.x),
    y: from.y + (middle + shift) * (to.y - from.y),
  }));
  return [
    {
      key,
      text: words.join(" · "),
      kind: `pill ${state}`,
      spots: (_, height) => [...spots, ...spots.map(({ x, y }) => ({ x, y: y - 1.7 * height }))],
    },
  ];
}
