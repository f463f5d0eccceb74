// Draws the rates that docs/performance.md compares, so that the chart cannot differ from the table.
import { readFileSync, writeFileSync } from "node:fs";
import { readComparisons } from "./tables.js";
import type { Comparison } from "./tables.js";

const COLOURS: Record<string, string> = { hopmq: "#0b6bcb", NATS: "#8a94a0", RabbitMQ: "#c9a227" };
const [WIDTH, MARGIN, BAR_LEFT, LONGEST_BAR, LINE] = [640, 16, 96, 450, 20];

const rateOf = (text: string): number => Number(text.replace(/,|\/s$/g, ""));

function label(x: number, top: number, text: string, style = ""): string {
  return `<text x="${x}" y="${top + 14}"${style}>${text}</text>`;
}

/** Each group has a scale of its own. */
function drawGroup({ measure, cells }: Comparison, top: number): string[] {
  const most = Math.max(...cells.map(({ text }) => rateOf(text)));
  const bars = cells.flatMap(({ broker, text }, index) => {
    const [y, length] = [top + (index + 1) * LINE, Math.round((LONGEST_BAR * rateOf(text)) / most)];
    return [
      label(MARGIN, y, broker),
      `<rect x="${BAR_LEFT}" y="${y + 2}" width="${length}" height="${LINE - 4}" fill="${COLOURS[broker]}"/>`,
      label(BAR_LEFT + length + 6, y, text),
    ];
  });
  return [label(MARGIN, top, measure.replace(/: messages$/, ""), ' font-weight="bold"'), ...bars];
}

const rates = readComparisons(readFileSync("docs/performance.md", "utf8")).filter(({ cells }) =>
  cells.every(({ text }) => text.endsWith("/s")),
);
const shapes: string[] = [];
let height = MARGIN;
for (const comparison of rates) {
  shapes.push(...drawGroup(comparison, height));
  height += (comparison.cells.length + 1) * LINE + MARGIN;
}
const lines = [
  `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" font-family="sans-serif" font-size="13">`,
  `<rect width="${WIDTH}" height="${height}" fill="white"/>`,
  ...shapes,
  "</svg>",
];
writeFileSync("docs/performance.svg", `${lines.join("\n")}\n`);
