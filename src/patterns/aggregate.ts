import { badArgument, checkLifetime, checkOptions, checkWhole } from "../client/arguments.js";
import { checkFunctions } from "./checks.js";
import { pack, unpack, withBody } from "./envelope.js";
import type { Envelope, Packed } from "./envelope.js";
import { MAX_GROUP_ITEMS } from "./limits.js";
import { placeOf, wholeOf } from "./split.js";
import { stateful } from "./step.js";
import type { Given, Key, Step, Transition } from "./step.js";

export interface AggregateOptions<Item> {
  /** Which messages belong together. Without it, they are the parts of one `split`, and are put back in its order. */
  readonly key?: Given<Item, Key>;
  /** With a `key`, whether a group has all that it needs. Default: never, so it ends by `timeout` or `maxItems`. */
  readonly complete?: (items: readonly Item[]) => boolean;
  /** A group goes on as it is this long after its first message: "10m", or milliseconds. */
  readonly timeout: string | number;
  /** So does one that has this many. Default and most: 5,000. */
  readonly maxItems?: number;
}

export interface Group<Item> {
  readonly key: string;
  readonly items: Item[];
  /** False if it has timed out, or has reached `maxItems`. */
  readonly complete: boolean;
}

interface Gathering {
  readonly key: string;
  /** That of the first message. */
  readonly envelope: Envelope<null>;
  readonly items: readonly (readonly [index: number, body: Packed])[];
}

/** Gathers messages, and passes each group on as one. */
export function aggregate<Item>(options: AggregateOptions<Item>): Step<Item, Group<Item>> {
  checkOptions(options, ["key", "complete", "timeout", "maxItems"], "aggregate");
  const { key: keyOf, complete = () => false, timeout, maxItems = MAX_GROUP_ITEMS } = options;
  checkFunctions("aggregate", { complete, ...(keyOf !== undefined && { key: keyOf }) });
  if (options.complete && !keyOf) throw badArgument("aggregate() takes complete only with a key.");
  checkWhole(maxItems, "maxItems", 1, MAX_GROUP_ITEMS);
  const timeoutMs = checkLifetime(timeout, "timeout");

  return stateful<Item, Group<Item>, Gathering>({
    hear(_message, read) {
      const envelope = read();
      const [key, index, count] = keyOf ? [keyOf(envelope.body, envelope)] : placeOf(envelope);
      const begin = (): Gathering => {
        const whole = withBody(keyOf ? envelope : wholeOf(envelope), null);
        return { key: String(key), envelope: { ...whole, expiresAt: undefined }, items: [] };
      };
      const apply = (former: Gathering | undefined): Transition<Group<Item>, Gathering> => {
        // A worker that is not a pipeline may have sent its part twice.
        if (former?.items.some(([other]) => other === index)) return { state: former };
        const { items, ...rest } = former ?? begin();
        const state = { ...rest, items: [...items, [index ?? items.length, pack(envelope.body)] as const] };
        const isComplete = keyOf ? complete(itemsOf(state)) : state.items.length === count;
        if (isComplete || state.items.length >= maxItems) return release(state, isComplete);
        return { state, timeoutMs: former ? undefined : timeoutMs };
      };
      return { key, apply };
    },
    timeOut: (state) => release(state, false),
  });
}

function release<Item>(state: Gathering, complete: boolean): Transition<Group<Item>, Gathering> {
  const group = { key: state.key, items: itemsOf<Item>(state), complete };
  return { state: undefined, pass: [withBody(state.envelope, group)] };
}

function itemsOf<Item>({ items }: Gathering): Item[] {
  return items.toSorted(([a], [b]) => a - b).map(([, body]) => unpack<Item>(body));
}
