import stringWidth from "string-width";
import { printable } from "../../model/text.js";
import { isScreen, styled } from "./style.js";
import type { Style } from "./style.js";

export interface Column<Row> {
  readonly title: string;
  readonly text: (row: Row) => string;
  readonly align?: "right";
  /** For a last column of sentences: on a screen, they go on in lines below. */
  readonly wrap?: true;
  readonly style?: (row: Row) => Style | undefined;
}

const GAP = "  ";

/** In less than this, wrapped text is harder to read than a line that runs on. */
const MIN_WRAP_WIDTH = 30;

/** Aligned by the width that text takes on a screen, which for many scripts is not its length. */
export function formatTable<Row>(rows: readonly Row[], columns: readonly Column<Row>[]): string {
  const last = columns.at(-1);
  if (last?.wrap && isScreen(process.stdout)) return formatWrapped(rows, columns.slice(0, -1), last);
  const cells = columns.map(({ title, text, align, style }) => {
    const texts = [title, ...rows.map((row) => printable(text(row)))];
    const styles = ["dim" as const, ...rows.map((row) => style?.(row))];
    const widths = texts.map((cell) => stringWidth(cell));
    const widest = widths.reduce((a, b) => Math.max(a, b));
    return texts.map((cell, line) => {
      const padding = " ".repeat(widest - (widths[line] ?? 0));
      const shown = styles[line] === undefined ? cell : styled(styles[line], cell);
      return align === "right" ? padding + shown : shown + padding;
    });
  });
  const lineAt = (line: number): string => cells.map((column) => column[line]).join(GAP);
  return Array.from({ length: rows.length + 1 }, (_, line) => lineAt(line).trimEnd()).join("\n");
}

function formatWrapped<Row>(rows: readonly Row[], others: readonly Column<Row>[], last: Column<Row>): string {
  const widthOf = ({ title, text }: Column<Row>): number =>
    rows.reduce((widest, row) => Math.max(widest, stringWidth(printable(text(row)))), title.length);
  const width = others.reduce((left, column) => left - widthOf(column) - GAP.length, process.stdout.columns);
  const lines = rows.flatMap((row) =>
    wrap(printable(last.text(row)), width < MIN_WRAP_WIDTH ? Infinity : width).map((text, index) => ({
      row,
      text,
      index,
    })),
  );
  const columnOf = (
    { title, align, style }: Column<Row>,
    text: (line: (typeof lines)[number]) => string,
  ): Column<(typeof lines)[number]> => ({
    title,
    ...(align && { align }),
    text,
    style: ({ row }) => style?.(row),
  });
  const leading = others.map((column) =>
    columnOf(column, ({ row, index }) => (index === 0 ? column.text(row) : "")),
  );
  return formatTable(lines, [...leading, columnOf(last, ({ text }) => text)]);
}

function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && stringWidth(longer) <= width) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}

/** One thing's fields, a line each. */
export function formatFields(fields: Record<string, string>): string {
  const widest = Math.max(...Object.keys(fields).map((label) => label.length));
  return Object.entries(fields)
    .map(([label, value]) => styled("dim", label.padEnd(widest)) + GAP + printable(value))
    .join("\n");
}
