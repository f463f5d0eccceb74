import { plural, someOf } from "../../src/model/text.js";
import type { Book, Delivery } from "./books.js";

/** What the audit reads of a row of `hopmq reconcile --json`. */
export interface Balance {
  readonly origin: string;
  readonly answered: boolean;
  readonly accepted: number;
  readonly arrived: number;
  readonly onTheWay: number;
  readonly lost: number;
  readonly flows: readonly {
    readonly run: string;
    readonly numbers: { readonly lost?: readonly { readonly first: number; readonly last: number }[] };
  }[];
}

export interface Verdict {
  readonly violations: string[];
  /** Those that the guarantees allow, each with its cause and its ids. */
  readonly losses: string[];
}

/** Judges a book once the network has come to rest. `balances` are what `reconcile` says of its queue. */
export function audit(book: Book, balances: readonly Balance[]): Verdict {
  const faults = new Map<string, number[]>();
  const causes = new Map<string, number[]>();
  for (const [fault, number] of misdeliveries(book)) file(faults, fault, number);
  for (const number of book.missing) {
    const cause = causeOfLoss(book, number);
    file(cause ? causes : faults, cause ?? "lost for no cause", number);
  }
  const tell = (what: string, numbers: number[], ids: string): string =>
    `${plural(numbers.length, "message")} from ${book.origin} to ${book.address} ${what}: ${ids}`;
  const idsOf = (numbers: number[]): string[] => numbers.map((number) => book.ids[number] ?? `#${number}`);
  return {
    violations: [
      ...Array.from(faults, ([fault, numbers]) => tell(fault, numbers, someOf(idsOf(numbers)))),
      ...Array.from(disagreements(book, balances), (text) => `reconcile ${book.address} ${text}`),
    ],
    losses: Array.from(causes, ([cause, numbers]) => tell(cause, numbers, abridge(idsOf(numbers)))),
  };
}

function* misdeliveries({ deliveries, ids, guarded }: Book): Generator<[fault: string, number: number]> {
  let seen = new Map<number, Delivery>();
  let [disk, highest] = [0, -1];
  for (const delivery of deliveries) {
    const { number } = delivery;
    // A wiped node takes everything again, and from the beginning.
    if (delivery.disk !== disk) [seen, disk, highest] = [new Map(), delivery.disk, -1];
    const earlier = seen.get(number);
    seen.set(number, delivery);
    if (!delivery.intact) yield ["garbled", number];
    else if (delivery.id !== ids[number]) yield ["delivered under an id that no send returned", number];
    else if (earlier?.acknowledged) yield ["delivered again after the acknowledgement", number];
    else if (earlier && !delivery.redelivered) yield ["repeated without the mark", number];
    else if (!earlier && guarded && number < highest) yield ["overtaken in a strict queue", number];
    if (delivery.intact) highest = Math.max(highest, number);
  }
}

/** A disk loses what it alone held. With `keep_at_origin`, only the origin's holds a message alone. */
function causeOfLoss({ wiped, exposed, guarded }: Book, number: number): string | undefined {
  if (wiped.has(number)) return "had not left when the store was wiped";
  return exposed.has(number) && !guarded
    ? `had no copy when ${exposed.get(number)} was destroyed`
    : undefined;
}

/** `reconcile` has to agree with the book in its counts, and to name the very messages that are missing. */
function* disagreements(book: Book, balances: readonly Balance[]): Generator<string> {
  const rows = balances.filter(({ origin }) => origin === book.origin);
  const lost = book.missing.filter((number) => !book.wiped.has(number));
  const expected = {
    accepted: book.ids.length - book.wiped.size,
    arrived: book.arrived.size,
    lost: lost.length,
  };
  for (const figure of ["accepted", "arrived", "lost"] as const) {
    const said = rows.reduce((sum, row) => sum + row[figure], 0);
    if (said !== expected[figure]) yield `has ${said} ${figure} from ${book.origin}, not ${expected[figure]}`;
  }

  // A flow numbers the messages of one run from 1.
  const runs = new Map<string, number[]>();
  for (const [number, id] of book.ids.entries()) file(runs, id.split(".").at(-2) ?? "", number);
  const named = new Set(
    rows
      .flatMap(({ flows }) => flows)
      .flatMap(({ run, numbers }) =>
        (numbers.lost ?? []).flatMap(({ first, last }) => runs.get(run)?.slice(first - 1, last) ?? []),
      ),
  );
  const unnamed = lost.flatMap((number) => (named.has(number) ? [] : (book.ids[number] ?? [])));
  if (unnamed.length > 0) yield `does not name as lost ${someOf(unnamed)}`;
}

function file(lists: Map<string, number[]>, key: string, number: number): void {
  const list = lists.get(key) ?? [];
  list.push(number);
  lists.set(key, list);
}

/** Such as "store-01.4f9k2m7x0qzc.7-9,15". */
function abridge(ids: readonly string[]): string {
  let text = "";
  let previous = { stem: "", count: 0 };
  for (const id of ids) {
    const cut = id.lastIndexOf(".") + 1;
    const { stem, count } = { stem: id.slice(0, cut), count: Number(id.slice(cut)) };
    if (stem !== previous.stem) text += ` ${id}`;
    else if (count !== previous.count + 1) text += `,${count}`;
    else text = `${text.replace(/-\d+$/, "")}-${count}`;
    previous = { stem, count };
  }
  return text.trimStart();
}
