import { ask, failureOf } from "../api.js";
import type { Failure, Message } from "../api.js";
import { h } from "../dom.js";
import type { Child, Sketch } from "../dom.js";
import { duration, printable, size } from "../format.js";
import { badge, empty, fields, notice } from "./parts.js";

const PAGE = 50;
const PREVIEW_CHARACTERS = 200;

/** The front of a queue, as it was when the reader asked. A peek is logged, so none is made by a timer. */
export class MessageList {
  readonly queue: string;
  readonly #at: string;
  readonly #redraw: () => void;
  #messages: Message[] | undefined;
  #cursor: object | undefined;
  #failure: Failure | undefined;
  #turn = 0;

  constructor(at: string, queue: string, redraw: () => void) {
    this.#at = at;
    this.queue = queue;
    this.#redraw = redraw;
  }

  get isLoaded(): boolean {
    return this.#messages !== undefined;
  }

  /** From the front, or else on from a `cursor`. */
  async load(cursor?: object): Promise<void> {
    const turn = ++this.#turn;
    try {
      const page = await ask("PeekQueue", { queue: this.queue, count: PAGE, cursor }, this.#at);
      if (turn !== this.#turn) return;
      this.#messages = [...((cursor && this.#messages) ?? []), ...page.messages];
      [this.#cursor, this.#failure] = [page.cursor, undefined];
    } catch (error) {
      this.#failure = failureOf(error);
    }
    this.#redraw();
  }

  /** Nothing until it has been loaded. */
  view(action?: (message: Message) => Child): Child {
    const [messages, cursor] = [this.#messages, this.#cursor];
    if (this.#failure) return h("div.section", {}, notice(this.#failure.message));
    if (messages?.length === 0) return empty("No messages", `${this.queue} at ${this.#at} is empty.`);
    return (
      messages && [
        h(
          "ul.messages",
          {},
          messages.map((message) => h("li", { key: message.id }, details(message), action?.(message))),
        ),
        cursor &&
          h("p.footnote", {}, h("button", { on: { click: () => void this.load(cursor) } }, "Show more")),
      ]
    );
  }
}

function details(message: Message): Sketch {
  const { id, address, reason, reasonText, createdAt, headers, body, truncated } = message;
  const text = body === undefined ? undefined : printable(body);
  const lines = Object.entries(headers).map(([name, value]) =>
    h("div", {}, h("code", {}, printable(`${name}: ${value}`))),
  );
  return h(
    "details",
    {},
    h(
      "summary",
      {},
      h("code.id", {}, id),
      reason && badge("warning", reason),
      h("span.address", {}, address),
      h("code.preview", {}, text?.slice(0, PREVIEW_CHARACTERS) ?? "(large, or not text)"),
      h("span.faint", {}, size(message.size)),
      h("span.faint", {}, `${duration(Date.now() - Date.parse(createdAt))} ago`),
    ),
    fields({
      Reason: reasonText && printable(reasonText),
      "Meant for": message.intendedQueue,
      Sent: `${createdAt} by ${message.sender}`,
      Path: message.path.join(" → "),
      Priority: String(message.priority),
      Attempts: String(message.attempt),
      Type: message.type && printable(message.type),
      "Content type": message.contentType && printable(message.contentType),
      Headers: lines.length > 0 && lines,
    }),
    text && h("pre", { tabindex: 0 }, text),
    truncated &&
      h(
        "p.faint",
        {},
        `${text ? "This is only its beginning. " : ""}"hopmq queue export" gives the whole body.`,
      ),
  );
}
