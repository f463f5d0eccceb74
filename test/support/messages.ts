import { expect } from "vitest";
import type { Client, Message } from "../../src/client/index.js";

/** "0", "1", "2" and so on. */
export function numbered(count: number) {
  return Array.from({ length: count }, (_, index) => String(index));
}

/** Sends them all in one tick. */
export function sendAll(mq: Client, address: string, bodies: readonly unknown[]) {
  return Promise.all(bodies.map((body) => mq.send(address, body)));
}

/** Receives and acknowledges `limit` messages. */
export async function take(mq: Client, queue: string, limit: number) {
  const messages: Message[] = [];
  for await (const message of mq.receive(queue, { limit, prefetch: 1000 })) {
    messages.push(message);
    void message.ack();
  }
  return messages;
}

export async function takeTexts(mq: Client, queue: string, limit: number) {
  return (await take(mq, queue, limit)).map((message) => message.text());
}

/** "sent" for each send that succeeds, and the code of each that fails. */
export function outcomesOf(sends: readonly Promise<unknown>[]): Promise<string[]> {
  return Promise.all(sends.map((send) => send.then(() => "sent").catch(({ code }) => code)));
}

/** Matches a HopmqError. */
export function failure(code: string, message: RegExp | string = "") {
  const words =
    typeof message === "string" ? expect.stringContaining(message) : expect.stringMatching(message);
  return expect.objectContaining({ name: "HopmqError", code, message: words });
}
