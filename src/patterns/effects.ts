import type { Client, ErrorCode, HalfMessage, Message } from "../client/index.js";
import { HopmqError } from "../model/errors.js";

const LOST: readonly ErrorCode[] = ["LEASE_LOST", "OUTCOME_UNKNOWN", "UNREACHABLE", "CLOSED"];

/** A transaction has lost its hold on its messages. That is no fault of theirs: unless it took effect, they come again. */
export class Lost extends Error {}

/** All that one transaction is to do. The steps only take note here, so they can fail or be killed at any point. */
export class Effects {
  readonly mq: Client;
  readonly sends: HalfMessage[] = [];
  /** Messages that a step has taken beside the pipeline's own. They are acknowledged with those, or given back. */
  readonly taken: Message[] = [];

  constructor(mq: Client) {
    this.mq = mq;
  }

  /** Does it all and acknowledges `messages`, or does nothing. */
  async commit(messages: readonly Message[]): Promise<void> {
    try {
      await this.mq.transaction((tx) => {
        for (const message of messages) tx.ack(message);
        for (const message of this.taken) tx.ack(message);
        for (const { to, body, ...options } of this.sends) tx.send(to, body, options);
      });
    } catch (error) {
      throw error instanceof HopmqError && LOST.includes(error.code) ? new Lost(error.message) : error;
    }
  }

  abandon(): void {
    for (const message of this.taken) void message.retry({ delay: 0 });
  }
}
