import type { Socket } from "node:net";
import type { DescMethod } from "@bufbuild/protobuf";
import type { ChannelOptions, StatusObject } from "@grpc/grpc-js";
import type { Cancel } from "../model/clock.js";
import { formatEndpoint } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { toHopmqError } from "../model/errors.js";
import { createClient } from "./grpc-internals.js";
import { asBuffer, COMMON_OPTIONS, GrpcPipe, pathOf } from "./grpc-pipe.js";
import { lostLine, readStatus } from "./grpc-status.js";
import type { Pipe } from "./network.js";
import { partyAt } from "./socket-party.js";
import { shakeHands } from "./tls/handshake.js";
import type { DialSecurity } from "./tls/handshake.js";
import { dismissal, onExpiry } from "./tls/peer.js";

/** How long an ended call may take over its last frames. It is the most that a silent peer delays an exit. */
const LINGER_MS = 1000;

const CHANNEL_OPTIONS: ChannelOptions = {
  ...COMMON_OPTIONS,
  // A shared subchannel would bring its back-off with it, and that grows to two minutes.
  "grpc.use_local_subchannel_pool": 1,
  // Otherwise http_proxy and its kin apply, even to loopback.
  "grpc.enable_http_proxy": 0,
  // Retrying keeps a copy of every frame, and hopmq has its own way to send again.
  "grpc.enable_retries": 0,
};

export function dialGrpc(endpoint: Endpoint, method: DescMethod, security?: DialSecurity): Pipe {
  const remote = formatEndpoint(endpoint);
  const socket = new AbortController();
  const watches: Cancel[] = [];

  const prepare = async (plain: Socket): Promise<Socket> => {
    if (!security) {
      pipe.party = partyAt(plain);
      return plain;
    }
    const { socket: secured, peer } = await shakeHands(plain, endpoint, security).catch((error: unknown) => {
      pipe.fail(toHopmqError(error, "UNREACHABLE"));
      throw error;
    });
    socket.signal.throwIfAborted();
    pipe.party = partyAt(secured, peer.identity);
    const { credentials } = security;
    watches.push(
      credentials.onChange(() => {
        const reason = dismissal(peer, credentials);
        if (reason) pipe.fail(reason);
      }),
      onExpiry(peer, credentials, (reason) => pipe.fail(reason)),
    );
    return secured;
  };
  const client = createClient(endpoint, socket.signal, CHANNEL_OPTIONS, prepare);
  const call = client.makeBidiStreamRequest<Uint8Array, Buffer>(pathOf(method), asBuffer, asBuffer);
  let outcome: StatusObject | undefined;
  let linger: NodeJS.Timeout | undefined;

  const release = (): void => {
    clearTimeout(linger);
    for (const cancel of watches) cancel();
    call.cancel();
    client.close();
    socket.abort();
  };
  const pipe: GrpcPipe = new GrpcPipe(remote, call, () => {
    if (outcome !== undefined) return;
    call.end();
    linger = setTimeout(release, LINGER_MS);
  });
  call.on("status", (status: StatusObject) => (outcome = status));
  // Unlike the status, this comes after the last frame.
  call.on("end", () => {
    pipe.ended(outcome === undefined ? lostLine(remote) : readStatus(outcome, remote));
    setImmediate(release);
  });
  return pipe;
}
