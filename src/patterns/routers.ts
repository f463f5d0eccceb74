import { checkOptions } from "../client/arguments.js";
import type { SendOptions } from "../client/index.js";
import { SEND_OPTIONS } from "../client/label.js";
import { checkAddress, checkAddresses, checkFunctions } from "./checks.js";
import type { Effects } from "./effects.js";
import { addressed, listIn, withList } from "./envelope.js";
import type { Envelope } from "./envelope.js";
import { stateless } from "./step.js";
import type { Awaitable, Filter, Given, Step } from "./step.js";

/** An address, a list of them, or a function that says which for each body. */
export type Recipients<Body> =
  string | readonly string[] | Given<Body, Awaitable<string | readonly string[]>>;

const SLIP = "hopmq.slip";

/** The end of a stretch. */
export function sendTo<Body>(
  recipients: Recipients<Body>,
  options: SendOptions | Given<Body, SendOptions> = {},
): Filter<Body, never> {
  const choose = chooser(recipients);
  if (typeof options !== "function") checkOptions(options, SEND_OPTIONS, "to");
  return async (envelope, { sends }) => {
    const own = typeof options === "function" ? options(envelope.body, envelope) : options;
    const headers = own.headers ? { ...envelope.headers, ...own.headers } : envelope.headers;
    for (const to of await choose(envelope)) sends.push({ ...addressed(to, envelope), ...own, headers });
    return [];
  };
}

/** Sends a copy to each recipient. Only what has no recipient goes on. */
export function recipientList<Body>(recipients: Recipients<Body>): Step<Body, Body> {
  const choose = chooser(recipients);
  return stateless(async (envelope, { sends }) => {
    const addresses = await choose(envelope);
    for (const to of addresses) sends.push(addressed(to, envelope));
    return addresses.length > 0 ? [] : [envelope];
  });
}

/** Sends a copy aside, and passes everything on. The copy has no `replyTo`, so that nobody answers twice. */
export function wireTap<Body>(recipients: Recipients<Body>): Step<Body, Body> {
  const choose = chooser(recipients);
  return stateless(async (envelope, { sends }) => {
    for (const to of await choose(envelope)) sends.push(addressed(to, { ...envelope, replyTo: undefined }));
    return [envelope];
  });
}

/** Writes the addresses that a message is to visit on it, and sends it to the first. With none, it goes on. */
export function routingSlip<Body>(plan: Given<Body, Awaitable<readonly string[]>>): Step<Body, Body> {
  checkFunctions("routingSlip", { "the addresses to visit": plan });
  return stateless(async (envelope, effects) => {
    // A mistake in a later address would otherwise show only after some of the work had been done.
    const stops = checkAddresses(await plan(envelope.body, envelope)).map(checkAddress);
    return follow([...stops, ...slipOf(envelope)], envelope, effects);
  });
}

/** Sends a message to the next address on its slip. One that has visited them all goes on. */
export function followSlip<Body>(): Step<Body, Body> {
  return stateless((envelope, effects) => follow(slipOf(envelope), envelope, effects));
}

function chooser<Body>(recipients: Recipients<Body>): (envelope: Envelope<Body>) => Awaitable<string[]> {
  if (typeof recipients === "function")
    return async (envelope) => [...new Set(checkAddresses(await recipients(envelope.body, envelope)))];
  const addresses = [...new Set(checkAddresses(recipients).map(checkAddress))];
  return () => addresses;
}

function slipOf(envelope: Envelope): string[] {
  return listIn(envelope, SLIP, (stop) => typeof stop === "string");
}

function follow<Body>(
  [next, ...rest]: string[],
  envelope: Envelope<Body>,
  { sends }: Effects,
): Envelope<Body>[] {
  if (next === undefined) return [envelope];
  sends.push(addressed(next, withList(envelope, SLIP, rest)));
  return [];
}
