import type { Signals } from "../../link/signals/signals.js";
import type { Clock } from "../../model/clock.js";
import type { Call, Finding, Inquiry, Roll } from "../../model/signal.js";

type Reply = Finding | Roll;

/** Puts a question to several nodes at once, and gathers what they reply in time. */
export class Polls {
  readonly #signals: Signals;
  readonly #clock: Clock;
  /** By the id of their question. */
  readonly #listeners = new Map<string, (from: string, reply: Reply) => void>();

  constructor(signals: Signals, clock: Clock) {
    this.#signals = signals;
    this.#clock = clock;
  }

  inquire(nodes: Iterable<string>, inquiry: Inquiry, waitMs: number): Promise<Map<string, Finding>> {
    const again = inquiry.numbers.length === 0;
    const fits = (reply: Reply): reply is Finding => reply.kind === "finding" && reply.again === again;
    return this.#ask(nodes, inquiry, waitMs, fits);
  }

  call(nodes: Iterable<string>, call: Call, waitMs: number): Promise<Map<string, Roll>> {
    return this.#ask(nodes, call, waitMs, (reply) => reply.kind === "roll");
  }

  hear(from: string, reply: Reply): void {
    this.#listeners.get(reply.id)?.(from, reply);
  }

  #ask<Wanted extends Reply>(
    nodes: Iterable<string>,
    question: Inquiry | Call,
    waitMs: number,
    fits: (reply: Reply) => reply is Wanted,
  ): Promise<Map<string, Wanted>> {
    const awaited = new Set(nodes);
    const replies = new Map<string, Wanted>();
    return new Promise((resolve) => {
      const finish = (): void => {
        cancel();
        this.#listeners.delete(question.id);
        resolve(replies);
      };
      const cancel = this.#clock.after(awaited.size > 0 ? waitMs : 0, finish);
      this.#listeners.set(question.id, (from, reply) => {
        if (!fits(reply) || !awaited.delete(from)) return;
        replies.set(from, reply);
        if (awaited.size === 0) finish();
      });
      for (const node of awaited) this.#signals.send(node, question);
    });
  }
}
