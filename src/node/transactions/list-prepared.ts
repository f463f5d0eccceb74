import { PreparedRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import { formatPreparedId } from "../../model/transaction.js";
import { MiB } from "../../model/units.js";
import type { QueueContext } from "../../queues/context.js";
import { respondentOf } from "../../queues/undecided.js";
import type { Undecided } from "../../queues/undecided.js";
import { blockKey, PREFIX, sortable } from "../../store/keys.js";
import { decodeRecord } from "../../store/record.js";
import type { Group } from "./group.js";
import { openHalfMessages } from "./half-messages.js";
import { checkDueAt, readPrepared, STATE } from "./register.js";
import type { Prepared } from "./register.js";

export interface PreparedQuery {
  /** From the last page, or 0. */
  readonly cursor: number;
  readonly producer: string | undefined;
  readonly owner: string | undefined;
  readonly parkedOnly: boolean;
}

export interface PreparedSummary {
  readonly id: string;
  readonly producer: string;
  readonly preparedAtMs: number;
  readonly checks: number;
  /** Undefined if it is parked. */
  readonly nextCheckMs: number | undefined;
  /** 0 if they are damaged. */
  readonly messages: number;
  readonly bytes: number;
  readonly addresses: string[];
}

interface Listed {
  readonly serial: number;
  readonly prepared: Prepared;
  readonly indexes: number[];
}

/** A page ends with the group that reaches either. */
const PAGE_ROWS = 1000;
const PAGE_BYTES = 4 * MiB;

/** These keep the largest page within a frame. */
const SHOWN_ADDRESSES = 4;
const SHOWN_CHARACTERS = 300;

/** One page of the undecided transactions, oldest first. It changes nothing, and its `cursor` is 0 if it is the last. */
export async function listPrepared(
  context: QueueContext,
  undecided: Undecided,
  { cursor, producer, owner, parkedOnly }: PreparedQuery,
): Promise<{ transactions: PreparedSummary[]; cursor: number }> {
  const { committer } = context;
  const keyOf = (serial: number): string => PREFIX.prepared + sortable(serial);
  const serials = undecided.next(cursor, producer);
  const values = await committer.fetch(serials.map(keyOf));

  const listed: Listed[] = [];
  let [next, rows, bytes] = [0, 0, 0];
  for (const [position, serial] of serials.entries()) {
    if (rows >= PAGE_ROWS || bytes >= PAGE_BYTES) break;
    next = serial + 1;
    const value = values[position];
    const record = value && decodeRecord(keyOf(serial), PreparedRecordSchema, value);
    if (!record || (owner !== undefined && record.owner !== owner)) continue;
    const prepared = readPrepared(record);
    const indexes = [...prepared.states.keys()].filter(
      (index) =>
        prepared.states[index] === STATE.undecided &&
        (!parkedOnly || checkDueAt(prepared, index) === Infinity),
    );
    if (indexes.length === 0) continue;
    listed.push({ serial, prepared, indexes });
    rows += indexes.length;
    bytes += record.blockBytes;
  }

  const blocks = await committer.fetch(listed.map(({ prepared }) => blockKey(prepared.stowage?.block ?? 0)));
  const transactions = listed.flatMap((each, position) => {
    const { stowage } = each.prepared;
    if (!stowage || !undecided.has(respondentOf(each.prepared), each.serial)) return [];
    return summarise(context, each, openHalfMessages(stowage, blocks[position]));
  });
  await committer.committed();
  return { transactions, cursor: next };
}

function summarise(
  { node, clock }: QueueContext,
  { serial, prepared, indexes }: Listed,
  group: Group | undefined,
): PreparedSummary[] {
  const { run, producer, preparedAtMs } = prepared;
  return indexes.map((index) => {
    const members = group?.members[index] ?? [];
    const addresses = new Set(members.map(({ part }) => group?.parts[part]?.address ?? ""));
    const dueAt = checkDueAt(prepared, index);
    return {
      id: formatPreparedId({ node, run, serial, index }),
      producer,
      preparedAtMs,
      checks: prepared.checks[index] ?? 0,
      nextCheckMs: dueAt === Infinity ? undefined : Math.max(0, Math.ceil(dueAt - clock.now())),
      messages: members.length,
      bytes: members.reduce(
        (sum, { part, offset }) => sum + (group?.parts[part]?.messages.bodies[offset]?.length ?? 0),
        0,
      ),
      addresses: [...addresses]
        .slice(0, SHOWN_ADDRESSES)
        .map((address) =>
          address.length > SHOWN_CHARACTERS ? `${address.slice(0, SHOWN_CHARACTERS)}…` : address,
        ),
    };
  });
}
