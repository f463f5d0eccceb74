import type { CelInput } from "@bufbuild/cel";
import type { Properties } from "../gen/hopmq/v1/bundle_pb.js";
import { largeBytesOf, propertiesAt } from "./block.js";
import type { Messages } from "./block.js";
import { HopmqError } from "./errors.js";
import { MAX_EXAMINED_BYTES } from "./limits.js";
import { formatSize } from "./units.js";

/** What a bundle's messages share, as far as expressions can see. */
export interface Envelope {
  readonly origin: string;
  readonly priority: number;
}

const utf8 = new TextDecoder();

/** One message, as expressions see it. Its body is parsed when it is first asked for, and only once. */
export class Content {
  readonly envelope: Envelope;
  readonly properties: Properties | undefined;
  /** The work that expressions have done on it so far. */
  steps = 0;
  readonly #bytes: Uint8Array;
  readonly #largeBytes: number;
  #body: CelInput | undefined;

  constructor(envelope: Envelope, messages: Messages, offset: number) {
    this.envelope = envelope;
    this.properties = propertiesAt(messages, offset);
    this.#bytes = messages.bodies[offset] ?? new Uint8Array();
    this.#largeBytes = largeBytesOf(messages);
  }

  get bodyBytes(): number {
    return this.#bytes.length;
  }

  get headers(): Map<string, string> {
    return new Map(this.properties?.headers.map(({ name, value }) => [name, value]));
  }

  /** The value that the body holds if it is JSON, and otherwise its text. */
  get body(): CelInput {
    if (this.#largeBytes > 0 || this.#bytes.length > MAX_EXAMINED_BYTES) {
      throw new HopmqError(
        "TOO_LARGE",
        `An expression asks about a body of ${formatSize(this.#largeBytes || this.#bytes.length)}, and at most ` +
          `${formatSize(MAX_EXAMINED_BYTES)} is examined. Put what it needs in a header.`,
      );
    }
    if (this.#body === undefined) this.#body = parseBody(utf8.decode(this.#bytes));
    return this.#body;
  }
}

function parseBody(text: string): CelInput {
  try {
    return withMaps(JSON.parse(text));
  } catch {
    return text;
  }
}

/** The evaluator would take a plain object with a "$typeName" for a protobuf message. */
function withMaps(json: unknown): CelInput {
  if (Array.isArray(json)) return json.map(withMaps);
  if (typeof json !== "object" || json === null) return json as CelInput;
  return new Map(Object.entries(json).map(([key, value]) => [key, withMaps(value)]));
}
