import { once } from "node:events";
import { connect as dialHttp2 } from "node:http2";
import { join } from "node:path";
import { status } from "@grpc/grpc-js";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.js";
import { MAX_FRAME_BYTES } from "../../src/model/limits.js";
import { startNode } from "../../src/server/index.js";
import { cleanUp, Sites } from "../support/processes.js";

afterAll(cleanUp);

test("a frame beyond the limit is refused on its length, before any of it has come", async () => {
  const { directory } = await Sites.create("mq1");
  const node = await startNode({
    topology: join(directory, "hopmq.yaml"),
    node: "mq1",
    data: join(directory, "mq1"),
  });
  const mq = await connect(node.address);
  const session = dialHttp2(`http://${node.address}`);
  onTestFinished(async () => {
    session.destroy();
    await mq.close();
    await node.stop();
  });

  const call = session.request({
    ":method": "POST",
    ":path": "/hopmq.v1.MessagingService/Send",
    "content-type": "application/grpc",
    te: "trailers",
  });
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(MAX_FRAME_BYTES + 1, 1);
  call.write(prefix);
  const [headers] = await once(call, "response");
  expect(Number(headers["grpc-status"])).toBe(status.RESOURCE_EXHAUSTED);
  expect(await mq.send("q", "beside it")).toMatchObject({ recipients: 1 });
});
