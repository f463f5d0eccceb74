import { h } from "../dom.js";
import type { Child, Sketch } from "../dom.js";
import { byName, count } from "../format.js";

export interface Column<Row> {
  readonly title: string;
  readonly cell: (row: Row) => Child;
  /** With this the column can be sorted: numbers from the largest down. */
  readonly rank?: (row: Row) => number | string;
  readonly numeric?: boolean;
}

const MAX_ROWS = 500;

/** A table of named things that the reader can sort and filter. Until then it has the order in which they are given. */
export class Table<Row extends { readonly name: string }> {
  readonly #columns: readonly Column<Row>[];
  readonly #redraw: () => void;
  #filter = "";
  #order: { readonly column: Column<Row>; readonly reversed: boolean } | undefined;

  constructor(columns: readonly Column<Row>[], redraw: () => void) {
    this.#columns = columns;
    this.#redraw = redraw;
  }

  filterField(label: string): Sketch {
    const input = ({ target }: Event): void => {
      this.#filter = (target as HTMLInputElement).value.trim().normalize().toLowerCase();
      this.#redraw();
    };
    return h("input", { type: "search", placeholder: label, "aria-label": label, on: { input } });
  }

  view(all: readonly Row[]): Sketch {
    const rows = this.#sorted(all.filter(({ name }) => name.toLowerCase().includes(this.#filter)));
    const cells = (row: Row): Child =>
      this.#columns.map(({ cell, numeric }) => h("td", { class: numeric && "numeric" }, cell(row)));
    return h(
      "div.card.scrolls",
      {},
      h(
        "table",
        {},
        h(
          "thead",
          {},
          h(
            "tr",
            {},
            this.#columns.map((column) => this.#heading(column)),
          ),
        ),
        h(
          "tbody",
          {},
          rows.slice(0, MAX_ROWS).map((row) => h("tr", { key: row.name }, cells(row))),
        ),
      ),
      rows.length === 0 && h("p.footnote", {}, "Nothing has such a name."),
      rows.length > MAX_ROWS &&
        h(
          "p.footnote",
          {},
          `These are ${MAX_ROWS} of ${count(rows.length)}. Sort or filter to see the others.`,
        ),
    );
  }

  #heading(column: Column<Row>): Sketch {
    const { title, rank, numeric = false } = column;
    const order = this.#order?.column === column ? this.#order : undefined;
    const click = (): void => {
      this.#order = { column, reversed: order?.reversed === false };
      this.#redraw();
    };
    return h(
      "th",
      {
        scope: "col",
        class: numeric && "numeric",
        "aria-sort": order && (order.reversed === numeric ? "ascending" : "descending"),
      },
      rank ? h("button", { on: { click } }, title) : title,
    );
  }

  #sorted(rows: Row[]): Row[] {
    const rank = this.#order?.column.rank;
    if (!rank) return rows;
    rows.sort((a, b) => {
      const [first, second] = [rank(a), rank(b)];
      return typeof first === "string" ? byName(first, String(second)) : Number(second) - first;
    });
    return this.#order?.reversed ? rows.reverse() : rows;
  }
}
