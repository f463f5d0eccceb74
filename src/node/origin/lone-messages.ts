import assert from "node:assert";
import { create } from "@bufbuild/protobuf";
import { needsToSend } from "../../access/need.js";
import { PropertiesSchema } from "../../gen/hopmq/v1/bundle_pb.js";
import { parseAddress } from "../../model/address.js";
import { checkProperties } from "../../model/block.js";
import { HopmqError } from "../../model/errors.js";
import { KiB } from "../../model/units.js";
import { withMessages } from "./submission.js";
import type { Acceptance, Submission } from "./submission.js";

/** A larger one costs more by its bytes than by being a bundle, so copying it into another would gain nothing. */
const MAX_LONE_BYTES = 16 * KiB;

const NO_PROPERTIES = create(PropertiesSchema);

/** Whether it is one small message that asks for nothing which a bundle's header would have to say. */
export function isLone({
  block,
  messages,
  expiresAt,
  dueAt,
  report = [],
  request,
  large,
}: Submission): boolean {
  const isPlain = (expiresAt ?? dueAt ?? large) === undefined && report.length === 0 && !request;
  return isPlain && messages.bodies.length === 1 && block.length <= MAX_LONE_BYTES;
}

/**
 * A key that is equal for lone messages which may share a bundle. A bundle is judged by the rights of one of its callers,
 * and refused whole for a fault in any message. So there is none unless the message is sound, and its caller may send it.
 */
export function termsOf(submission: Submission, node: string): string | undefined {
  const { caller, sender, address, priority, messages } = submission;
  const [properties] = messages.properties;
  if (typeof caller === "string" || properties?.replyTo) return undefined;
  try {
    if (properties) checkProperties(properties);
    const isAllowed = needsToSend(parseAddress(address), node).every((need) => caller.may(need));
    return isAllowed ? `${sender} ${priority} ${address}` : undefined;
  } catch (error) {
    if (error instanceof HopmqError) return undefined;
    throw error;
  }
}

/** Lone messages with the same terms, as if one client had sent them in a burst. Undefined if there are none. */
export function joinLone(submissions: readonly Submission[]): Submission | undefined {
  const [first] = submissions;
  if (!first || submissions.length === 1) return first;
  const properties = submissions.map(({ messages }) => messages.properties[0] ?? NO_PROPERTIES);
  return withMessages(first, {
    bodies: submissions.flatMap(({ messages }) => messages.bodies),
    properties: properties.every((each) => each === NO_PROPERTIES) ? [] : properties,
  });
}

/** Tells each of those whose messages were joined, in order, what became of its own. */
export function answerEach<Sender>(
  senders: readonly Sender[],
  { firstId, verdicts }: Acceptance,
  tell: (sender: Sender, answer: Acceptance) => void,
): void {
  let offset = 0;
  for (const { count, recipients, refusal, duplicateOf } of verdicts) {
    for (const [index, sender] of senders.slice(offset, offset + count).entries()) {
      const original = duplicateOf && { duplicateOf: { ...duplicateOf, id: duplicateOf.id + index } };
      const verdict = { count: 1, recipients, refusal, ...original };
      tell(sender, { firstId: firstId + offset + index, verdicts: [verdict] });
    }
    offset += count;
  }
  assert(offset === senders.length, "the verdicts are not on these messages");
}
