import type { Message, SendOptions } from "../client/index.js";
import { parseAddress } from "../model/address.js";
import { HopmqError } from "../model/errors.js";
import { quote } from "../model/text.js";
import { Template } from "./template.js";
import type { Headers, Spelling, Subject } from "./template.js";

/** The id that a message had in hopmq, by which a consumer of the broker can tell a duplicate. */
export const ID_HEADER = "hopmq-id";

/**
 * The bridges that a message has crossed, and where the last one put it: `north,south prices/eu`. If it turns up
 * anywhere else, an application has copied the header into a message of its own, which is no echo.
 */
const TRAIL_HEADER = "hopmq-via";

export interface MappingOptions {
  readonly name: string;
  /** Templates. */
  readonly to?: string | undefined;
  readonly as?: string | undefined;
  readonly orderKey?: string | undefined;
  readonly idempotencyKey?: string | undefined;
  /** From a header's name at the broker to its name in hopmq. */
  readonly mapHeader?: Headers | undefined;
  readonly dropHeader?: readonly string[] | undefined;
}

/** A message of a broker, in hopmq's terms. */
export interface Arrival {
  /** Or the routing key. */
  readonly topic: string;
  /** Whether it was published to whoever is interested. Otherwise, to drop it as an echo would be to lose it. */
  readonly isPublication: boolean;
  readonly headers: Headers;
  readonly fields: Pick<SendOptions, "type" | "contentType" | "correlationId" | "priority" | "ttl">;
  readonly body: Buffer;
}

export interface Departure {
  readonly topic: string;
  readonly headers: Headers;
}

const NOT_IN_A_WORD = /[^\p{L}\p{M}\p{N}_-]/gu;

/** A publisher chooses its topic, and must not be able to choose a node or a second address with it. */
const AS_ADDRESS: Spelling = {
  separator: ".",
  clean: (text) => text.normalize("NFC").replace(NOT_IN_A_WORD, "_") || "_",
};

/** Decides where a message goes on the other side, and with which headers. It throws for one that cannot go. */
export class Mapping {
  readonly #name: string;
  readonly #asAtBroker: Spelling;
  readonly #to: Template;
  readonly #as: Template;
  readonly #orderKey: Template | undefined;
  readonly #idempotencyKey: Template | undefined;
  readonly #inwardNames: ReadonlyMap<string, string>;
  readonly #outwardNames: ReadonlyMap<string, string>;
  readonly #dropped: ReadonlySet<string>;

  /** `separator` is what stands between the words of the broker's topics. */
  constructor(options: MappingOptions, separator: string) {
    const { to = "topic:{topic}", as = "{topic}", orderKey, idempotencyKey } = options;
    const renames = Object.entries(options.mapHeader ?? {});
    this.#name = options.name;
    this.#asAtBroker = { separator };
    this.#to = new Template(to);
    this.#as = new Template(as);
    this.#orderKey = orderKey === undefined ? undefined : new Template(orderKey);
    this.#idempotencyKey = idempotencyKey === undefined ? undefined : new Template(idempotencyKey);
    this.#inwardNames = new Map(renames);
    this.#outwardNames = new Map(renames.map(([theirs, ours]) => [ours, theirs]));
    this.#dropped = new Set([...(options.dropHeader ?? []), TRAIL_HEADER]);
    parseAddress(this.#to.sample);
    if (this.#outwardNames.size < renames.length || this.#outwardNames.has(""))
      throw new HopmqError("BAD_ARGUMENT", "Give each header of --map-header a name of its own in hopmq.");
  }

  /** Whether every message that comes in goes to the same address. */
  get hasOneAddress(): boolean {
    return this.#to.isFixed;
  }

  /** What the broker's topic of any message that goes out looks like. */
  get sampleTopic(): string {
    return this.#as.sample;
  }

  /** Undefined for an echo. */
  inward(arrival: Arrival): { address: string; options: SendOptions } | undefined {
    const { topic, headers } = arrival;
    const trail = this.#extendTrail(headers, topic, arrival.isPublication);
    if (trail === undefined) return undefined;
    const subject = { words: topic.split(this.#asAtBroker.separator), headers };
    const address = fillOrRefuse(this.#to, subject, AS_ADDRESS);
    const entries = this.#rename(headers, this.#inwardNames);
    entries.push([TRAIL_HEADER, `${trail} ${placeOf(address)}`]);
    const { type, contentType, correlationId, priority, ttl } = arrival.fields;
    // Written out, since to spread an object and add to it takes longer than all the rest.
    const options = {
      type,
      contentType,
      correlationId,
      priority,
      ttl,
      headers: Object.fromEntries(entries),
      orderKey: this.#orderKey?.fill(subject, this.#asAtBroker),
      idempotencyKey: this.#idempotencyKey?.fill(subject, this.#asAtBroker) || undefined,
    };
    return { address, options };
  }

  /** Undefined for an echo. A message that was not published has its queue's name for a topic. */
  outward(message: Message, queue: string): Departure | undefined {
    const { headers } = message;
    const trail = this.#extendTrail(headers, placeOf(message.address), message.topic !== undefined);
    if (trail === undefined) return undefined;
    const words = (message.topic ?? placeOf(queue)).split(".");
    const topic = fillOrRefuse(this.#as, { words, headers }, this.#asAtBroker);
    const entries = this.#rename(headers, this.#outwardNames);
    entries.push([ID_HEADER, message.id], [TRAIL_HEADER, `${trail} ${topic}`]);
    return { topic, headers: Object.fromEntries(entries) };
  }

  /** The names of the bridges with this one's added, or undefined if it is among them. */
  #extendTrail(headers: Headers, place: string, isPublication: boolean): string | undefined {
    const trail = headers[TRAIL_HEADER];
    const names = trail?.split(" ", 1)[0];
    if (names === undefined || trail !== `${names} ${place}`) return this.#name;
    if (!names.split(",").includes(this.#name)) return `${names},${this.#name}`;
    if (isPublication) return undefined;
    throw new HopmqError(
      "HOP_LIMIT",
      `It has crossed a bridge called ${this.#name} already. If that was another bridge, give each a --name of its own.`,
    );
  }

  #rename(headers: Headers, names: ReadonlyMap<string, string>): [string, string][] {
    const entries: [string, string][] = [];
    for (const [name, value] of Object.entries(headers))
      if (!this.#dropped.has(name)) entries.push([names.get(name) ?? name, value]);
    return entries;
  }
}

/** The part of an address that reads the same on every node. */
function placeOf(address: string): string {
  return /^[^@,]*/.exec(address)?.[0].trim().normalize("NFC") ?? "";
}

function fillOrRefuse(template: Template, subject: Subject, spelling: Spelling): string {
  const text = template.fill(subject, spelling);
  if (text !== undefined) return text;
  throw new HopmqError("BAD_ADDRESS", `It lacks a word or a header that ${quote(template.text)} needs.`);
}

/** What is left of a message's time to live, if it has one. */
export function lifeLeftMs({ expiresAt }: Message): number | undefined {
  return expiresAt && Math.max(1, expiresAt.getTime() - Date.now());
}
