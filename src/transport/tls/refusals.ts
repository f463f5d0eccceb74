// How each end tells the other why it will not talk. TLS has only a numbered alert, and Node cannot send one.
import { constants, createServer } from "node:http2";
import type { Http2Session } from "node:http2";
import type { Socket } from "node:net";
import type { HopmqError } from "../../model/errors.js";
import { printable } from "../../model/text.js";
import { trailersOf } from "../grpc-status.js";

const { NGHTTP2_INADEQUATE_SECURITY } = constants;

// From RFC 9113.
const PREFACE = Buffer.from("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
const SETTINGS = 0x4;
const GOAWAY = 0x7;

const MAX_COMPLAINT_BYTES = 1000;

/** How long a dialler waits for its complaint to be taken. */
const COMPLAINT_MS = 1000;

/** Answers a caller's first call with `reason`, as any gRPC client understands. No door is behind this server. */
export function turnAway(socket: Socket, reason: HopmqError): void {
  const server = createServer({ settings: { maxConcurrentStreams: 1 }, maxSessionMemory: 1 });
  server.on("stream", (stream) => {
    const { session } = stream;
    stream.on("error", () => {});
    if (!stream.closed) stream.respond(trailersOf(reason), { endStream: true });
    session?.close();
  });
  server.emit("connection", socket);
}

/**
 * Gives `reason` to a node as the first and last word of HTTP/2, and resolves once it has hung up. A session of
 * Node's would stop reading at that word, and so could not tell when it had been heard.
 */
export function complain(socket: Socket, reason: HopmqError): Promise<void> {
  const lastStreamAndCode = Buffer.alloc(8);
  lastStreamAndCode.writeUInt32BE(NGHTTP2_INADEQUATE_SECURITY, 4);
  const words = Buffer.from(reason.message).subarray(0, MAX_COMPLAINT_BYTES);
  const goaway = frame(GOAWAY, Buffer.concat([lastStreamAndCode, words]));
  socket.resume().end(Buffer.concat([PREFACE, frame(SETTINGS, Buffer.alloc(0)), goaway]));
  const timer = setTimeout(() => socket.destroy(), COMPLAINT_MS);
  return new Promise((resolve) => socket.once("close", () => resolve(clearTimeout(timer))));
}

export function onComplaint(session: Http2Session, listener: (complaint: string) => void): void {
  session.once("goaway", (code: number, _last: number, words: Buffer | undefined) => {
    if (code === NGHTTP2_INADEQUATE_SECURITY && words)
      listener(printable(words.toString("utf8", 0, MAX_COMPLAINT_BYTES)));
  });
}

function frame(type: number, payload: Buffer): Buffer {
  const header = Buffer.alloc(9);
  header.writeUIntBE(payload.length, 0, 3);
  header.writeUInt8(type, 3);
  return Buffer.concat([header, payload]);
}
