import type { MessageInitShape } from "@bufbuild/protobuf";
import type { TransactionGroupSchema } from "../../gen/hopmq/v1/transaction_pb.js";
import type { Member } from "../../model/transaction.js";
import type { Submission } from "../origin/submission.js";
import { withMessages } from "../origin/submission.js";

/**
 * Transactions that came together. Their messages share blocks, and so later bundles, which is what makes a
 * transaction cheap. Each is still taken, refused and decided by itself.
 */
export interface Group {
  /** They have one sender, and none is a request or has a large body. */
  readonly parts: readonly Submission[];
  /** For each transaction, its messages. */
  readonly members: readonly (readonly Member[])[];
}

/** Some transactions of a group, by rising index, as a group of their own. */
export function subgroup(group: Group, indexes: readonly number[]): Group {
  if (indexes.length === group.members.length) return group;
  const kept = new Map<number, { part: number; offsets: number[] }>();
  const members = indexes.map((index) =>
    (group.members[index] ?? []).map(({ part, offset }) => {
      const share = kept.get(part) ?? { part: kept.size, offsets: [] };
      kept.set(part, share);
      return { part: share.part, offset: share.offsets.push(offset) - 1 };
    }),
  );
  const parts = [...kept].flatMap(([part, { offsets }]) => {
    const whole = group.parts[part];
    return whole ? only(whole, offsets) : [];
  });
  return { parts, members };
}

/** Its times count from 0 of the steady time. */
export function writeGroup({ parts, members }: Group): MessageInitShape<typeof TransactionGroupSchema> {
  const whole = (ms: number | undefined): bigint | undefined =>
    ms === undefined ? undefined : BigInt(Math.max(0, Math.ceil(ms)));
  return {
    parts: parts.map(({ address, priority, block, checksum, report = [], expiresAt, dueAt }) => ({
      address,
      priority,
      block,
      checksum,
      report: [...report],
      ttlMs: whole(expiresAt),
      delayMs: whole(dueAt),
    })),
    sizes: members.map(({ length }) => length),
    order: members.flatMap((own) => own.map(({ part }) => part)),
  };
}

function only(part: Submission, offsets: readonly number[]): Submission {
  const { bodies, properties } = part.messages;
  if (offsets.length === bodies.length) return part;
  const pick = <Item>(items: Item[]): Item[] =>
    offsets.map((offset) => items[offset]).filter((item) => item !== undefined);
  return withMessages(part, {
    bodies: pick(bodies),
    properties: properties.length > 1 ? pick(properties) : properties,
  });
}
