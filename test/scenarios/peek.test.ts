import { expect } from "vitest";
import { readDelivery } from "../../src/client/read-delivery.js";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import type { PeekCursor } from "../../src/gen/hopmq/v1/admin_pb.js";
import { numbered } from "../support/messages.js";
import { padded, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

async function pagesOf(net: Story, queue: string, count: number): Promise<string[][]> {
  const pages: string[][] = [];
  let cursor: PeekCursor | undefined;
  do {
    const page = await net.ask("s1", AdminService.method.peekQueue, { queue, count, cursor });
    pages.push(page.deliveries.flatMap(readDelivery).map((message) => message.text()));
    cursor = page.cursor;
  } while (cursor);
  return pages;
}

story("peek pages through bundles, lanes and priorities, and changes nothing", "s1 - hq", async (net) => {
  const bodies = numbered(300);
  net.network.cut("s1", "hq");
  await net.sendApart("s1", "b@hq", bodies.slice(200));
  await net.sendApart("s1", "a@hq", bodies.slice(20, 200), 11);
  await net.send("s1", "z@hq", bodies.slice(0, 20), { priority: 9 });
  const before = net.site("s1").disk.snapshot();
  for (const count of [7, 100, 300]) {
    const pages = await pagesOf(net, "to_hq", count);
    expect(pages.flat()).toEqual(bodies);
    expect(pages).toHaveLength(Math.ceil(300 / count));
  }
  expect(net.site("s1").disk.contents).toEqual(before);
});

story("a page ends at about a mebibyte, whatever count was asked for", "s1", async (net) => {
  const bodies = padded(30, 100_000);
  await net.send("s1", "files", bodies);
  const pages = await pagesOf(net, "files", 1000);
  expect(pages.map(({ length }) => length)).toEqual([12, 12, 6]);
  expect(pages.flat()).toEqual(bodies);
});

story("peek leaves out what was acknowledged, and shows the attempts of the rest", "s1", async (net) => {
  await net.send("s1", "jobs", numbered(6));
  for await (const message of (await net.client("s1")).receive("jobs", { limit: 4 })) {
    if (message.text() === "1" || message.text() === "2") await message.ack();
  }
  await net.pass(SECOND);
  const seen = (await net.peek("jobs@s1")).map((message) => `${message.text()}:${message.attempt}`);
  expect(seen).toEqual(["0:1", "3:1", "4:0", "5:0"]);
});
