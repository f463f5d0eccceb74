import { expect, test, vi } from "vitest";
import { startSites } from "../support/memory-sites.js";

// After a million deletes, one seek of a LevelDB iterator takes a third of a second.
test("a node reads its backlog by key, and scans nothing that grows with it", async () => {
  const sites = await startSites({ mq1: {} });
  const before = await sites.connect("mq1");
  for (let number = 0; number < 50; number++) await before.send("orders", String(number));
  sites.crash("mq1");

  const disk = sites.disk("mq1");
  const open = disk.open.bind(disk);
  let scan;
  vi.spyOn(disk, "open").mockImplementation(async () => {
    const store = await open();
    scan = vi.spyOn(store, "scan");
    return store;
  });
  await sites.start("mq1");
  // Of the flows only the shared ones, of which there is one for each node and priority, and those that await
  // confirmation. Of the prepared transactions only the pages that list them.
  expect(
    scan.mock.calls.flat().filter((prefix) => !/^(([dhlmqsuvw]|in|oa|tu|uc)\/|o\/\*)/.test(prefix)),
  ).toEqual([]);

  scan.mockClear();
  const mq = await sites.connect("mq1");
  for await (const message of mq.receive("orders", { limit: 50 })) await message.ack();
  expect(scan).not.toHaveBeenCalled();
});
