import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { Holdings } from "../../src/client/holdings.js";
import type { Nodes } from "../../src/client/line.js";
import { ReceiveResponseSchema } from "../../src/gen/hopmq/v1/messaging_pb.js";
import { systemClock } from "../../src/model/clock.js";

test("a verdict does not share the fate of one that had come too late before it", async () => {
  const holdings = new Holdings({ clock: systemClock } as Nodes, 30_000, () => {});
  const late = holdings.settle(0);
  holdings.receive(create(ReceiveResponseSchema, { lapsed: [{ start: 0n, end: 1n }] }));
  const timely = holdings.settle(1);
  const settled = BigInt(holdings.nextRequests(0, 0).length);
  holdings.receive(create(ReceiveResponseSchema, { settled }));
  await expect(late).rejects.toMatchObject({ code: "LEASE_LOST" });
  await expect(timely).resolves.toBeUndefined();
});
