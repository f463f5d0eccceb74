import stringWidth from "string-width";
import { printable } from "../../model/text.js";
import { styled } from "./style.js";
import type { Style } from "./style.js";

export interface Column<Row> {
  readonly title: string;
  readonly text: (row: Row) => string;
  readonly align?: "right";
  readonly style?: (row: Row) => Style | undefined;
}

const GAP = "  ";

/** Aligned by the width that text takes on a screen, which for many scripts is not its length. */
export function formatTable<Row>(rows: readonly Row[], columns: readonly Column<Row>[]): string {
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

/** One thing's fields, a line each. */
export function formatFields(fields: Record<string, string>): string {
  const widest = Math.max(...Object.keys(fields).map((label) => label.length));
  return Object.entries(fields)
    .map(([label, value]) => styled("dim", label.padEnd(widest)) + GAP + printable(value))
    .join("\n");
}
