import { h } from "../dom.js";
import type { Child, Sketch } from "../dom.js";
import { wireKey } from "../network.js";
import { describeHealth } from "../views/parts.js";
import { clamp } from "./camera.js";
import { captionsOf } from "./captions.js";
import { placeLabels } from "./labels.js";
import type { Box } from "./layout.js";
import { FEW, rimOf } from "./scene.js";
import type { Scene, Spot, Stroke } from "./scene.js";
import type { Point } from "./stress.js";

/** The contents of the map, from back to front. */
export function drawMap(scene: Scene): Child {
  const { camera, selected, route, strokes, onRoute } = scene;
  const spots = [...scene.spots.values()];
  const reached = new Set(route?.destinations.map(({ node }) => node));
  const screen = { left: 0, top: 0, right: camera.width, bottom: camera.height };
  const unhidden = spots.filter(({ place, site }) => place.hub === undefined || site.health !== "good");
  const layers = {
    crowds: spots
      .filter(({ place }) => place.reach > 0)
      .map((hub) => h("circle", { cx: hub.x, cy: hub.y, r: rimOf(hub, camera) })),
    wires: strokes.map((stroke) => drawWire(stroke, selected)),
    hops: drawRoute(scene),
    sites: spots.map((spot) => {
      const { name } = spot.site;
      return drawSite(spot, {
        selected: name === selected,
        aside: route && !onRoute.has(name),
        reached: reached.has(name),
      });
    }),
    labels: placeLabels(captionsOf(scene), screen, unhidden.map(boxOf)),
  };
  return Object.entries(layers).map(([name, layer]) =>
    h("g", { class: name, "aria-hidden": String(name !== "sites") }, layer),
  );
}

export function optionId(node: string): string {
  return `node-${node}`;
}

function drawRoute({ route, spots, onRoute }: Scene): Child {
  return route?.hops.map(({ node, via }) => {
    const [from, to, key] = [spots.get(node), spots.get(via), wireKey(node, via)];
    if (!from || !to) return undefined;
    const broken = to.site.wires.find((wire) => wire.key === key)?.state !== "up";
    const spoke = onRoute.size > FEW && to.place.hub !== undefined;
    return h("line.hop", {
      class: classes({ broken, spoke }),
      "data-hop": `${node} ${via}`,
      ...between(from, to),
    });
  });
}

function drawWire({ wire, from, to, isSpoke }: Stroke, selected: string | undefined): Sketch {
  const { key, state, backup, forth, back } = wire;
  const chosen = [from, to].some(
    ({ site, place }) => site.name === selected && (!isSpoke || place.hub !== undefined),
  );
  const flowing = state === "up" && forth + back > 0;
  return h(
    "g.wire",
    { key, class: `${state} ${classes({ backup, spoke: isSpoke, chosen, flowing })}`, "data-link": key },
    h("title", {}, `${wire.from} – ${wire.to}: ${state}. ${wire.reason}`),
    h("line", between(from, to)),
    flowing && (!isSpoke || chosen) && h("line.flow", forth >= back ? between(from, to) : between(to, from)),
  );
}

function drawSite(spot: Spot, marks: Record<string, boolean | undefined>): Sketch {
  const { x, y, radius, site, place } = spot;
  const title = `${site.name}: ${describeHealth(site)}`;
  return h(
    "g.site",
    {
      key: site.name,
      id: optionId(site.name),
      class: `${site.health} ${classes({ ...marks, seated: place.hub !== undefined })}`,
      role: "option",
      "aria-selected": String(marks.selected),
      "aria-label": title,
      "data-node": site.name,
      transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})`,
    },
    h("title", {}, title),
    h("circle.halo", { r: radius + clamp(0.45 * radius, 3.5, 7) }),
    h("circle.disc", { r: radius }),
    signOf(spot),
  );
}

/** A cross, or an exclamation mark: colour alone would not do for everybody. */
function signOf({ radius, site, place }: Spot): Child {
  const arm = 0.38 * radius;
  if (site.health === "away")
    return h("path", { d: `M${-arm} ${-arm}L${arm} ${arm}M${arm} ${-arm}L${-arm} ${arm}` });
  if (site.health !== "good") return h("path", { d: `M0 ${-1.2 * arm}V${0.2 * arm}M0 ${1.2 * arm}v0.01` });
  return place.hub === undefined && h("circle.core", { r: 0.36 * radius });
}

function between(from: Point, to: Point): Record<string, string> {
  return { x1: from.x.toFixed(1), y1: from.y.toFixed(1), x2: to.x.toFixed(1), y2: to.y.toFixed(1) };
}

function boxOf({ x, y, radius }: Spot): Box {
  return { left: x - radius, top: y - radius, right: x + radius, bottom: y + radius };
}

function classes(marks: Record<string, boolean | undefined>): string {
  return Object.keys(marks)
    .filter((mark) => marks[mark])
    .join(" ");
}
