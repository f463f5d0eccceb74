import { h } from "../dom.js";
import type { Child, Sketch } from "../dom.js";
import { compact, timeOfDay } from "../format.js";
import { GAP_MS } from "../history.js";
import type { Moment } from "../history.js";

export interface Series {
  readonly figure: "depth" | "inRate" | "outRate";
  readonly title: string;
  readonly format: (value: number) => string;
}

const MIN_SPAN_MS = 60_000;
const SPARK_SPAN_MS = 600_000;

/** A graph with its scales. The plot is 100 by 100, and is stretched to fit. */
export function chart(title: string, moments: readonly Moment[], series: readonly Series[]): Sketch {
  const [startMs, endMs] = spanOf(moments);
  const peak = Math.max(0, ...moments.flatMap((moment) => series.map(({ figure }) => moment[figure] ?? 0)));
  const top = roundUp(peak);
  const latest = ({ figure, format }: Series): string => format(moments.at(-1)?.[figure] ?? 0);
  return h(
    "figure.card.chart",
    {},
    h(
      "figcaption",
      {},
      h("h2", {}, title),
      series.map((each) => h("span.badge", { class: each.figure }, `${each.title} ${latest(each)}`)),
    ),
    h(
      "div.scale",
      { "aria-hidden": "true" },
      [top, top / 2, 0].map((value) => h("span", {}, compact(value))),
    ),
    plot(
      { role: "img", "aria-label": `${title} since ${timeOfDay(startMs)}. The most was ${compact(peak)}.` },
      h("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }),
      series.map(({ figure }) => curve(moments, figure, top)),
    ),
    h(
      "div.times",
      { "aria-hidden": "true" },
      [startMs, (startMs + endMs) / 2, endMs].map((ms) => h("span", {}, timeOfDay(ms))),
    ),
  );
}

/** The depth of the last minutes, small enough for a row of a table. */
export function sparkline(all: readonly Moment[]): Sketch {
  const moments = all.filter(({ atMs }) => atMs > Date.now() - SPARK_SPAN_MS);
  const top = Math.max(1, ...moments.map(({ depth }) => depth));
  return plot({ class: "spark", "aria-hidden": "true" }, curve(moments, "depth", top));
}

function plot(props: Record<string, string>, ...children: Child[]): Sketch {
  return h("svg.plot", { ...props, viewBox: "0 0 100 100", preserveAspectRatio: "none" }, children);
}

function curve(moments: readonly Moment[], figure: Series["figure"], top: number): Sketch {
  const [startMs, endMs] = spanOf(moments);
  const stretches: { x: string; y: string }[][] = [];
  let lastMs = -Infinity;
  for (const { atMs, [figure]: value } of moments) {
    if (value === undefined) continue;
    if (atMs - lastMs > GAP_MS) stretches.push([]);
    const [x, y] = [(100 * (atMs - startMs)) / (endMs - startMs), 100 - (100 * value) / top];
    stretches.at(-1)?.push({ x: x.toFixed(2), y: y.toFixed(1) });
    lastMs = atMs;
  }
  const lines = stretches.map((points) => `M${points.map(({ x, y }) => `${x} ${y}`).join("L")}`);
  const areas = stretches.map((points, index) => `${lines[index]}V100H${points[0]?.x}Z`);
  return h(
    "g",
    { class: figure },
    h("path.area", { d: areas.join("") }),
    h("path.line", { d: lines.join("") }),
  );
}

function spanOf(moments: readonly Moment[]): [startMs: number, endMs: number] {
  const endMs = moments.at(-1)?.atMs ?? Date.now();
  return [Math.min(moments[0]?.atMs ?? endMs, endMs - MIN_SPAN_MS), endMs];
}

/** To a number whose half is round too. */
function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(2, value)));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= Math.max(2, value)) ?? 10);
}
