// All that hopmq needs of grpc-js beyond its stable API. This file is why its version is pinned exactly.
import type { Http2Server, ServerHttp2Session, ServerHttp2Stream, Settings } from "node:http2";
import type { Socket } from "node:net";
import {
  CallCredentials,
  ChannelCredentials,
  Client,
  experimental,
  Server,
  ServerCredentials,
} from "@grpc/grpc-js";
import type { ChannelOptions, ServerDuplexStream, ServerOptions } from "@grpc/grpc-js";
import { formatEndpoint } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { MiB } from "../model/units.js";

/** HTTP/2 starts at 64 KiB a round trip, which holds a 100 ms link to a few hundred KiB a second. */
const WINDOW_BYTES = 16 * MiB;

const SCHEME = "hopmq";
const ADDRESS_OPTION = "hopmq.address";

interface PrivateServer {
  commonServerOptions: { settings?: Settings };
  createHttp2Server(credentials: ServerCredentials): Http2Server;
}

export interface SocketServer {
  readonly server: Server;
  /** Starts to speak gRPC on a socket that the caller accepted, and still owns. */
  adopt(socket: Socket): ServerHttp2Session | undefined;
}

/** A server with no port of its own. Its windows are set by hand, since it ignores the option for them. */
export function createSocketServer(options: ServerOptions): SocketServer {
  const server = new Server(options);
  const internals = server as unknown as PrivateServer;
  const common = internals.commonServerOptions;
  common.settings = { ...common.settings, initialWindowSize: WINDOW_BYTES };
  const http2Server = internals.createHttp2Server(ServerCredentials.createInsecure());
  return {
    server,
    adopt(socket) {
      let session: ServerHttp2Session | undefined;
      http2Server.once("session", (created) => (session = created));
      http2Server.emit("connection", socket);
      session?.setLocalWindowSize(WINDOW_BYTES);
      return session;
    },
  };
}

export function http2StreamOf(call: ServerDuplexStream<Buffer, Uint8Array>): ServerHttp2Stream {
  return (call as unknown as { call: { stream: ServerHttp2Stream } }).call.stream;
}

/** Takes a socket that has just connected, and gives the one to speak gRPC on. */
export type Prepare = (socket: Socket) => Promise<Socket>;

/**
 * A client whose socket is destroyed by `signal`. Closing a channel is not enough: grpc-js goes on
 * waiting for a connection that is still being made, and for a silent peer to say goodbye.
 */
export function createClient(
  endpoint: Endpoint,
  signal: AbortSignal,
  options: ChannelOptions,
  prepare: Prepare,
): Client {
  const address = {
    host: endpoint.host,
    port: endpoint.port,
    // A closed channel dials once more if it was refused. Given a signal that has fired already, `net.connect`
    // reports an error and connects all the same, and nobody would ever close that socket.
    get signal(): AbortSignal {
      signal.throwIfAborted();
      return signal;
    },
  };
  return new Client(`${SCHEME}:///${formatEndpoint(endpoint)}`, new PreparedSocket(prepare), {
    ...options,
    "grpc-node.flow_control_window": WINDOW_BYTES,
    [ADDRESS_OPTION]: address,
  });
}

/** The TLS of grpc-js checks a host's name, reloads nothing, and tells of a failure only as text. */
class PreparedSocket extends ChannelCredentials {
  readonly #prepare: Prepare;

  constructor(prepare: Prepare) {
    super();
    this.#prepare = prepare;
  }

  override _isSecure(): boolean {
    return false;
  }

  override _equals(other: ChannelCredentials): boolean {
    return other === this;
  }

  override _createSecureConnector(): experimental.SecureConnector {
    return {
      connect: async (plain) => {
        const socket = await this.#prepare(plain);
        return { socket, secure: socket !== plain };
      },
      waitForReady: async () => {},
      getCallCredentials: () => CallCredentials.createEmpty(),
      destroy() {},
    };
  }
}

/** Hands the address over as it is. grpc-js passes it to `net.connect`, which looks up names and heeds the signal. */
class GivenAddressResolver implements experimental.Resolver {
  readonly #announce: () => void;
  #announced = false;

  constructor(
    _target: experimental.GrpcUri,
    listener: experimental.ResolverListener,
    options: ChannelOptions,
  ) {
    const addresses = [options[ADDRESS_OPTION] as Endpoint];
    this.#announce = () => listener(experimental.statusOrFromValue([{ addresses }]), {}, null, "");
  }

  static getDefaultAuthority({ path }: experimental.GrpcUri): string {
    // An authority is ASCII, and a host name need not be.
    return URL.canParse(`http://${path}`) ? new URL(`http://${path}`).host : SCHEME;
  }

  updateResolution(): void {
    if (!this.#announced) process.nextTick(this.#announce);
    this.#announced = true;
  }

  destroy(): void {}
}

experimental.registerResolver(SCHEME, GivenAddressResolver);
