import { expect, test } from "vitest";
import { WINDOW_BYTES } from "../../src/client/holdings.js";
import { MiB } from "../../src/model/units.js";
import { startSites } from "../support/memory-sites.js";
import { numbered, sendAll } from "../support/messages.js";

test("what is fetched ahead is bounded in bytes, and what the application holds is not", async () => {
  const sites = await startSites();
  const mq = await sites.connect();
  const count = WINDOW_BYTES / MiB + 8;
  await sendAll(mq, "q", Array(count).fill(Buffer.alloc(MiB)));
  const messages = mq.receive("q");
  await messages.next();
  await sites.pass(1000);
  expect((await sites.queue("q@mq1")).inFlight).toBe(WINDOW_BYTES / MiB);
  for (let taken = 1; taken < count; taken++) await messages.next();
  expect((await sites.queue("q@mq1")).inFlight).toBe(count);
});

test("more failing messages than the prefetch do not block those behind them", async () => {
  const sites = await startSites();
  const mq = await sites.connect();
  await sendAll(mq, "q", [...Array(40).fill("bad"), ...numbered(100)]);
  const handled: string[] = [];
  const handle = (message: { text(): string }) => {
    if (message.text() === "bad") throw new Error("bad");
    handled.push(message.text());
  };
  mq.consume("q", handle, { onError() {} });
  await sites.until(() => handled.length === 100);
  expect(handled).toEqual(numbered(100));
});
