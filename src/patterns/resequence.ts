import { badArgument, checkLifetime, checkOptions, checkWhole } from "../client/arguments.js";
import { checkFunctions, invalid } from "./checks.js";
import { pack, unpack } from "./envelope.js";
import type { Envelope, Packed } from "./envelope.js";
import { MAX_GROUP_ITEMS } from "./limits.js";
import { placeOf } from "./split.js";
import { stateful } from "./step.js";
import type { Given, Key, Step, Transition } from "./step.js";

export interface ResequenceOptions<Body> {
  /** A message's number. Without it, the messages are the parts of a `split`, and are put back in its order. */
  readonly sequence?: Given<Body, number>;
  /** With a `sequence`, which messages are numbered together. Default: all. */
  readonly key?: Given<Body, Key>;
  /** With a `sequence`, where it begins. Default 1. */
  readonly first?: number;
  /** A gap is skipped once it has held messages up for this long: "30s", or milliseconds. */
  readonly timeout: string | number;
  /** So it is once this many of one key wait. Default and most: 5,000. */
  readonly maxItems?: number;
  /** A key that has been silent for this long, or at most twice that, begins again at `first`. Default "1d". */
  readonly forgetAfter?: string | number;
}

interface Line {
  readonly next: number;
  /** The number after the last, if that is known. */
  readonly end?: number | undefined;
  /** By number. */
  readonly held: readonly (readonly [number: number, envelope: Envelope<Packed>])[];
  /** Whether anything has come since the key was last considered for forgetting. */
  readonly isActive: boolean;
}

/** Passes messages on in the order of their numbers. One whose number has had its turn is invalid. */
export function resequence<Body>(options: ResequenceOptions<Body>): Step<Body, Body> {
  checkOptions(options, ["sequence", "key", "first", "timeout", "maxItems", "forgetAfter"], "resequence");
  const { sequence, key: keyOf = () => "", first = 1, maxItems = MAX_GROUP_ITEMS } = options;
  checkFunctions("resequence", { key: keyOf, ...(sequence !== undefined && { sequence }) });
  if (!sequence && (options.key ?? options.first) !== undefined)
    throw badArgument("resequence() takes key and first only with a sequence.");
  checkWhole(first, "first", 0);
  checkWhole(maxItems, "maxItems", 1, MAX_GROUP_ITEMS);
  const gapMs = checkLifetime(options.timeout, "timeout");
  const forgetMs = checkLifetime(options.forgetAfter ?? "1d", "forgetAfter");

  /** Releases what has no gap before it. The timer is set anew unless the line waits for what it did before. */
  const advance = (line: Line, former: Line | undefined): Transition<Body, Line> => {
    const gap = line.held.findIndex(([number], index) => number !== line.next + index);
    const due = gap < 0 ? line.held : line.held.slice(0, gap);
    const state = { ...line, next: line.next + due.length, held: line.held.slice(due.length) };
    const pass = due.map(([, envelope]) => ({ ...envelope, body: unpack<Body>(envelope.body) }));
    if (state.next === state.end) return { state: undefined, pass };
    if (former && gapOf(former) === gapOf(state)) return { state, pass };
    return { state, pass, timeoutMs: state.held.length > 0 ? gapMs : forgetMs };
  };

  return stateful<Body, Body, Line>({
    hear(_message, read) {
      const envelope = read();
      const { body } = envelope;
      const [key, number, end] = sequence
        ? [keyOf(body, envelope), sequence(body, envelope)]
        : placeOf(envelope);
      if (!Number.isSafeInteger(number)) throw invalid(`Its sequence must be a whole number, not ${number}.`);
      const apply = (former: Line | undefined): Transition<Body, Line> => {
        const { next = sequence ? first : 0, held: before = [] } = former ?? {};
        if (number < next || before.some(([other]) => other === number))
          throw invalid(
            `Number ${number} has come twice, or after its gap was skipped. The next is ${next}.`,
          );
        const held = [...before, [number, { ...envelope, body: pack(body) }] as const].sort(
          ([a], [b]) => a - b,
        );
        const line = { next, end, held, isActive: true };
        return advance(held.length >= maxItems ? skipped(line) : line, former);
      };
      return { key, apply };
    },
    timeOut(line) {
      if (line.held.length > 0) return advance(skipped(line), undefined);
      return { state: line.isActive ? { ...line, isActive: false } : undefined, timeoutMs: forgetMs };
    },
  });
}

function gapOf({ next, held }: Line): number | undefined {
  return held.length > 0 ? next : undefined;
}

function skipped(line: Line): Line {
  return { ...line, next: line.held[0]?.[0] ?? line.next };
}
