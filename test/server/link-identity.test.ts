import { expect, test } from "vitest";
import { LinkService } from "../../src/gen/hopmq/v1/link_pb.js";
import type { Identity } from "../../src/model/identity.js";
import { Stream } from "../../src/transport/stream.js";
import { MemorySites } from "../support/memory-sites.js";

/** What mq1 first says to a holder of `identity` who calls itself `node`. */
async function greet(identity: Identity, node: string) {
  const sites = new MemorySites({ mq0: {}, mq1: {} });
  await sites.start("mq1");
  const { session } = LinkService.method;
  const pipe = sites.network.host("caller", { identity }).dial({ host: "mq1", port: 7400 }, session);
  const stream = new Stream(pipe, session.output, session.input);
  stream.send({ hello: { protocol: 1, network: "test", node, run: "r", peer: "mq1" } });
  const answer = await new Promise((message) => stream.listen({ message, closed() {} }));
  return { answer, logged: sites.logged };
}

test("a link is taken from the node that its certificate names", async () => {
  expect((await greet({ kind: "node", name: "mq0" }, "mq0")).answer).toMatchObject({
    hello: { node: "mq1" },
  });
});

test.each<[string, Identity, string, RegExp]>([
  ["another node's certificate", { kind: "node", name: "mq9" }, "mq0", /wrong name.*names the node mq9/],
  ["a client's certificate", { kind: "client", name: "mq0" }, "mq0", /wrong name.*names the client mq0/],
  ["a certificate but no link", { kind: "node", name: "mq9" }, "mq9", /has no link with mq9/],
])("a caller with %s is refused, and both ends hear why", async (_, identity, node, why) => {
  const { answer, logged } = await greet(identity, node);
  const message = expect.stringMatching(why);
  expect(answer).toMatchObject({ goodbye: { message } });
  expect(logged).toContainEqual(expect.objectContaining({ message }));
});
