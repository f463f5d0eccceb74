import type { ServerDuplexStream } from "@grpc/grpc-js";
import { HopmqError, toHopmqError } from "../model/errors.js";
import { formatDuration } from "../model/units.js";
import { http2StreamOf } from "./grpc-internals.js";
import { GrpcPipe } from "./grpc-pipe.js";
import { closedBy, lostLine, writeStatus } from "./grpc-status.js";
import type { Door, Party } from "./network.js";

export type IncomingCall = ServerDuplexStream<Buffer, Uint8Array>;

/** Hands a call to its door. It has `idleMs` to send its first frame, and as long to take its last. */
export function answerCall(call: IncomingCall, door: Door, party: Party, idleMs: number): GrpcPipe {
  const stream = http2StreamOf(call);
  const { session } = stream;
  const remote = call.getPeer();
  let heard = false;
  let linger: NodeJS.Timeout | undefined;
  const deadline = setTimeout(() => {
    pipe.fail(new HopmqError("TIMEOUT", `The call sent nothing for ${formatDuration(idleMs)}.`));
  }, idleMs);

  const refuse = (reason: HopmqError): void => {
    const sendStatus = (): void => void call.emit("error", writeStatus(reason));
    // On an error status a grpc-js client drops the frames that it has not yet handed on. By the time
    // that it answers a ping, it has handed on all of them.
    if (stream.headersSent && session?.destroyed === false) session.ping(sendStatus);
    else sendStatus();
  };

  const pipe = new GrpcPipe(remote, call, (reason) => {
    clearTimeout(deadline);
    if (stream.destroyed) return;
    linger = setTimeout(() => stream.destroy(), idleMs).unref();
    if (reason === undefined) call.end();
    else pipe.whenFlushed(() => refuse(reason));
  });

  pipe.party = party;

  // A dropped connection gives the same events as a clean finish.
  const gone = (): void => pipe.ended(session?.destroyed === false ? closedBy(remote) : lostLine(remote));
  call.prependOnceListener("data", () => {
    heard = true;
    clearTimeout(deadline);
  });
  call.on("end", () => {
    // A stock client half-closes a call that takes one request as soon as it has sent that.
    if (door.method.methodKind === "bidi_streaming" || !heard) gone();
  });
  call.on("cancelled", gone);
  stream.once("close", () => clearTimeout(linger));

  try {
    door.accept(pipe);
  } catch (error) {
    pipe.fail(toHopmqError(error));
  }
  return pipe;
}
