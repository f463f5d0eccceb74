import { Decision as WireDecision } from "../gen/hopmq/v1/transaction_pb.js";
import type { Decisions, TransactionGroup } from "../gen/hopmq/v1/transaction_pb.js";
import { demand, HopmqError } from "./errors.js";
import { MAX_GROUP_TRANSACTIONS, MAX_NAME_LENGTH, MAX_TRANSACTION_MESSAGES } from "./limits.js";
import { quote } from "./text.js";

export type Decision = "commit" | "rollback";

/** What a producer says when it is asked about a transaction. */
export type Answer = Decision | "unknown";

/** A prepared transaction: `NODE.RUN.SERIAL-INDEX`. The serial is that of the group that it came in. */
export interface PreparedId {
  readonly node: string;
  readonly run: string;
  readonly serial: number;
  readonly index: number;
}

/** Where one message of a transaction is, among the parts of its group. */
export interface Member {
  readonly part: number;
  readonly offset: number;
}

const PREPARED_ID = new RegExp(
  String.raw`^(.{1,${2 * MAX_NAME_LENGTH}})\.([0-9a-z]{1,32})\.([1-9]\d{0,14})-(0|[1-9]\d{0,3})$`,
);

const WIRE_DECISIONS = {
  commit: WireDecision.COMMIT,
  rollback: WireDecision.ROLLBACK,
  unknown: WireDecision.UNSPECIFIED,
};

export function formatPreparedId({ node, run, serial, index }: PreparedId): string {
  return `${node}.${run}.${serial}-${index}`;
}

export function parsePreparedId(text: string): PreparedId {
  const [, node, run, serial, index] = PREPARED_ID.exec(text) ?? [];
  if (node && run) return { node, run, serial: Number(serial), index: Number(index) };
  throw new HopmqError(
    "BAD_ARGUMENT",
    `${quote(text)} is not the id of a prepared transaction. "hopmq prepared list" shows the undecided ones.`,
  );
}

export function writeAnswer(answer: Answer): WireDecision {
  return WIRE_DECISIONS[answer];
}

export function readAnswers({ ids, decisions }: Decisions): { id: string; answer: Answer }[] {
  demand(ids.length === decisions.length, "decisions do not match their ids");
  demand(ids.length <= MAX_GROUP_TRANSACTIONS, "there are too many decisions at once");
  return ids.map((id, index) => {
    const wire = decisions[index];
    const answer =
      wire === WireDecision.COMMIT ? "commit" : wire === WireDecision.ROLLBACK ? "rollback" : "unknown";
    return { id, answer };
  });
}

/** The messages of each transaction of a group. `counts` says how many each part has. */
export function membersOf(
  { sizes, order }: Pick<TransactionGroup, "sizes" | "order">,
  counts: readonly number[],
): Member[][] {
  const taken = counts.map(() => 0);
  const members = order.map((part) => {
    const offset = taken[part];
    demand(offset !== undefined, "a transaction names a part that is not there");
    taken[part] = offset + 1;
    return { part, offset };
  });
  demand(
    taken.every((count, part) => count === counts[part]),
    "transactions do not match their parts",
  );
  return byTransaction(members, sizes);
}

/** Cuts what a group lists for all of its transactions into what belongs to each. */
export function byTransaction<Item>(items: readonly Item[], sizes: readonly number[]): Item[][] {
  demand(sizes.length > 0 && sizes.length <= MAX_GROUP_TRANSACTIONS, "a group is empty, or too large");
  demand(items.length <= MAX_TRANSACTION_MESSAGES, "a group has too many messages");
  let end = 0;
  const lists = sizes.map((size) => items.slice(end, (end += size)));
  demand(end === items.length, "transactions do not match their sizes");
  return lists;
}
