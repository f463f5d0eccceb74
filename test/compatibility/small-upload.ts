// The library uploads a body only if it is over 16 MiB. The protocol allows any size, which keeps a sample small.
import type { DescMessage, DescMethod, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { BodyService } from "../../src/gen/hopmq/v1/large_pb.js";
import { MessagingService } from "../../src/gen/hopmq/v1/messaging_pb.js";
import { parseEndpoint } from "../../src/model/endpoint.js";
import { emptyBody, withChunk, writeLargeBody, writePiece } from "../../src/model/large-body.js";
import { grpcNetwork } from "../../src/transport/grpc-network.js";
import { Stream } from "../../src/transport/stream.js";
import { blockOf } from "../server/raw-client.js";

const CHUNK_BYTES = 1024;

export const CHUNKS = [
  Buffer.alloc(CHUNK_BYTES, "a"),
  Buffer.alloc(CHUNK_BYTES, "b"),
  Buffer.from("the end"),
];

/** Carries the upload of CHUNKS on until the node has `count` of them. Returns its id, and what it had before. */
export async function upload(address: string, token: string, count = CHUNKS.length) {
  const call = converse(address, BodyService.method.upload);
  const { id, stagedBytes } = await call.ask({ open: { token, chunkBytes: CHUNK_BYTES } });
  const chunksBefore = Number(stagedBytes) / CHUNK_BYTES;
  for (const chunk of CHUNKS.slice(chunksBefore, count)) await call.ask({ chunk: writePiece(chunk) });
  call.close();
  return { id: Number(id), chunksBefore };
}

/** Makes a message of an upload, as a producer's first. It hangs up as one would that never saw the answer. */
export async function submit(address: string, to: string, uploadId: number, producer = "") {
  const call = converse(address, MessagingService.method.send);
  const { opened } = await call.ask({ open: { name: "scanner", producer } });
  const body = CHUNKS.reduce((soFar, chunk) => withChunk(soFar, chunk), emptyBody(uploadId, CHUNK_BYTES));
  const block = blockOf({ bodies: [Buffer.alloc(0)], largeBytes: BigInt(body.bytes) });
  const submission = { ...block, sequence: 1n, address: to, large: writeLargeBody(body) };
  const [outcome] = (await call.ask({ submissions: [submission] })).outcomes;
  call.close();
  const refusal = outcome!.verdicts[0]!.refusal;
  if (refusal) throw new Error(refusal.message);
  return { producer: opened!.producer, id: `${opened!.node}.${outcome!.run}.${outcome!.firstId}` };
}

/** A call on which each request has one response. */
export function converse<In extends DescMessage, Out extends DescMessage>(
  address: string,
  method: DescMethod & { input: In; output: Out },
) {
  const stream = new Stream<Out, In>(
    grpcNetwork.dial(parseEndpoint(address), method),
    method.output,
    method.input,
  );
  return {
    ask: (request: MessageInitShape<In>) =>
      new Promise<MessageShape<Out>>((message, closed) => {
        stream.listen({ message, closed });
        stream.send(request);
      }),
    close: () => stream.close(),
  };
}
