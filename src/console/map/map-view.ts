import type { Route } from "../api.js";
import { h } from "../dom.js";
import type { Child } from "../dom.js";
import { count } from "../format.js";
import type { Network } from "../network.js";
import { empty, iconButton } from "../views/parts.js";
import { Camera } from "./camera.js";
import { drawMap, optionId } from "./draw.js";
import { boxAround, layOut } from "./layout.js";
import type { Place } from "./layout.js";
import { sceneOf } from "./scene.js";

const MAX_MAPPED_NODES = 2000;
const ZOOM_STEP = 1.6;

/** A press that moves fewer pixels than this is a click. */
const DRAG_PIXELS = 4;

const ARROWS: Record<string, readonly [x: number, y: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** The map, and what the mouse and the keyboard do with it. To a screen reader it is a list of nodes. */
export class MapView {
  readonly #camera = new Camera();
  readonly #redraw: () => void;
  readonly #select: (node: string | undefined) => void;
  #shape = "";
  #places = new Map<string, Place>();
  #selected: string | undefined;
  #press: { x: number; y: number; node: string | undefined; dragged: boolean } | undefined;

  constructor(redraw: () => void, select: (node: string | undefined) => void) {
    this.#redraw = redraw;
    this.#select = select;
  }

  view(network: Network, selected: string | undefined, route: Route | undefined): Child {
    if (network.sites.size > MAX_MAPPED_NODES)
      return empty(
        "Too many to draw",
        `The map takes ${count(MAX_MAPPED_NODES)} nodes. The page "Nodes" lists them.`,
      );
    const camera = this.#camera;
    const element = document.getElementById("map");
    // Its size is known only once it is on the page.
    if (!element) this.#redraw();
    this.#arrange(network);
    camera.frame(boxAround(this.#places.values()), element?.clientWidth ?? 0, element?.clientHeight ?? 0);
    const place = selected === this.#selected ? undefined : this.#places.get(selected ?? "");
    if (place && element) camera.reveal(place);
    this.#selected = selected;
    return h(
      "div.map",
      {},
      h(
        "svg",
        {
          id: "map",
          class: route && "routed",
          role: "listbox",
          tabindex: 0,
          "aria-label":
            "Map of the network. Arrow keys choose a node, plus and minus zoom, and 0 shows the whole.",
          "aria-activedescendant": selected && optionId(selected),
          on: {
            keydown: (event) => this.#key(event, network.home),
            wheel: (event) => this.#wheel(event),
            pointerdown: (event) => this.#down(event),
            pointermove: (event) => this.#move(event),
            pointerup: () => this.#up(),
            pointercancel: () => (this.#press = undefined),
          },
        },
        element !== null && drawMap(sceneOf({ network, places: this.#places, camera, selected, route })),
      ),
      h(
        "div.zoom",
        {},
        iconButton("plus", "Zoom in", () => this.#look(() => camera.zoom(ZOOM_STEP))),
        iconButton("minus", "Zoom out", () => this.#look(() => camera.zoom(1 / ZOOM_STEP))),
        iconButton("fit", "Show the whole network", () => this.#look(() => camera.reset())),
      ),
    );
  }

  #arrange({ sites, wires }: Network): void {
    const shape = [...sites.keys(), ...wires.map(({ key, backup }) => key + backup)].join();
    if (shape !== this.#shape) this.#places = layOut({ nodes: [...sites.values()], links: wires });
    this.#shape = shape;
  }

  #look(change: () => void): void {
    change();
    this.#redraw();
  }

  #key(event: KeyboardEvent, home: string): void {
    const { key, ctrlKey, metaKey, altKey } = event;
    const arrow = ARROWS[key];
    if (ctrlKey || metaKey || altKey) return;
    if (arrow) this.#select(this.#nextTowards(...arrow) ?? this.#selected ?? home);
    else if (key === "Escape") this.#select(undefined);
    else if (key === "+" || key === "=" || key === "-") {
      const place = this.#places.get(this.#selected ?? "");
      this.#camera.zoom(key === "-" ? 1 / ZOOM_STEP : ZOOM_STEP, place && this.#camera.toScreen(place));
    } else if (key === "0") this.#camera.reset();
    else return;
    event.preventDefault();
    this.#redraw();
  }

  /** The nearest in that direction, where straying to the side counts double. */
  #nextTowards(dx: number, dy: number): string | undefined {
    const from = this.#places.get(this.#selected ?? "");
    if (!from) return undefined;
    let best: { name?: string; cost: number } = { cost: Infinity };
    for (const [name, { x, y }] of this.#places) {
      const ahead = (x - from.x) * dx + (y - from.y) * dy;
      const cost = ahead + 2 * Math.abs((x - from.x) * dy - (y - from.y) * dx);
      if (ahead > 1 && cost < best.cost) best = { name, cost };
    }
    return best.name;
  }

  #wheel(event: WheelEvent): void {
    const { left, top } = (event.currentTarget as Element).getBoundingClientRect();
    event.preventDefault();
    this.#camera.zoom(2 ** (-event.deltaY / 300), { x: event.clientX - left, y: event.clientY - top });
    this.#redraw();
  }

  #down({ button, clientX, clientY, target, currentTarget, pointerId }: PointerEvent): void {
    if (button !== 0) return;
    const node = (target as Element).closest("[data-node]")?.getAttribute("data-node") ?? undefined;
    this.#press = { x: clientX, y: clientY, node, dragged: false };
    (currentTarget as Element).setPointerCapture(pointerId);
  }

  #move({ clientX: x, clientY: y }: PointerEvent): void {
    const press = this.#press;
    if (!press || (!press.dragged && Math.hypot(x - press.x, y - press.y) < DRAG_PIXELS)) return;
    this.#press = { ...press, x, y, dragged: true };
    this.#look(() => this.#camera.pan(x - press.x, y - press.y));
  }

  #up(): void {
    if (this.#press?.dragged === false) this.#select(this.#press.node);
    this.#press = undefined;
  }
}
