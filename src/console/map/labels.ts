import { h } from "../dom.js";
import type { Sketch } from "../dom.js";
import type { Box } from "./layout.js";
import type { Point } from "./stress.js";

export interface Label {
  readonly key: string;
  readonly text: string;
  /** A second, smaller line. */
  readonly detail?: string | undefined;
  /** Its classes, besides "label". */
  readonly kind: string;
  /** A line leads from the label to the edge of this. */
  readonly pointsAt?: Point & { readonly radius: number };
  /** Where its middle may go, the best first, once its size is known. */
  readonly spots: (width: number, height: number) => readonly Point[];
}

const MAX_CHARACTERS = 32;
const [LINE, DETAIL_LINE, PADDING] = [20, 14, 7];

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
if (ruler) ruler.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;

/** Draws each label at its first free spot, or not at all. So give the weightiest first: zooming in makes room for the rest. */
export function placeLabels(labels: readonly Label[], screen: Box, obstacles: readonly Box[]): Sketch[] {
  const taken = [...obstacles];
  return labels.flatMap(({ key, text: whole, detail, kind, pointsAt, spots }) => {
    const text = shorten(whole);
    const width = Math.max(widthOf(text), 0.9 * widthOf(detail ?? "")) + 2 * PADDING;
    const height = LINE + (detail ? DETAIL_LINE : 0);
    const box = spots(width, height)
      .map(({ x, y }) => ({
        left: x - width / 2,
        top: y - height / 2,
        right: x + width / 2,
        bottom: y + height / 2,
      }))
      .find((each) => isWithin(each, screen) && !taken.some((other) => overlap(each, other)));
    if (!box) return [];
    taken.push(box);
    return h(
      "g.label",
      {
        key,
        class: kind,
        transform: `translate(${Math.round(box.left + width / 2)} ${Math.round(box.top)})`,
      },
      pointsAt && leader({ x: pointsAt.x - box.left - width / 2, y: pointsAt.y - box.top }, pointsAt.radius),
      h("rect", { x: -width / 2, width, height, rx: detail ? 7 : LINE / 2 }),
      h("text", { y: 14 }, text),
      detail && h("text.detail", { y: 14 + DETAIL_LINE }, detail),
    );
  });
}

function leader({ x, y }: Point, radius: number): Sketch {
  const share = 1 - radius / Math.hypot(x, y - LINE / 2);
  return h("line", { y1: LINE / 2, x2: x * share, y2: LINE / 2 + (y - LINE / 2) * share });
}

/** Names in a series differ at their end. */
function shorten(text: string): string {
  const characters = Array.from(text);
  if (characters.length <= MAX_CHARACTERS) return text;
  return [...characters.slice(0, MAX_CHARACTERS / 2), "…", ...characters.slice(1 - MAX_CHARACTERS / 2)].join(
    "",
  );
}

function widthOf(text: string): number {
  return ruler?.measureText(text).width ?? 7 * text.length;
}

function overlap(a: Box, b: Box): boolean {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

function isWithin(inner: Box, outer: Box): boolean {
  return (
    inner.left >= outer.left &&
    inner.right <= outer.right &&
    inner.top >= outer.top &&
    inner.bottom <= outer.bottom
  );
}
