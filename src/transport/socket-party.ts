import type { Socket } from "node:net";
import { formatEndpoint, isLoopback } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import type { Identity } from "../model/identity.js";
import type { Party } from "./network.js";

export function partyAt(socket: Socket, identity?: Identity): Party {
  return { identity, loopback: isLoopback(farEndOf(socket)) };
}

export function remoteOf(socket: Socket): string {
  return formatEndpoint(farEndOf(socket));
}

function farEndOf({ remoteAddress = "", remotePort = 0 }: Socket): Endpoint {
  // That is how a listener on [::] sees an IPv4 address.
  return { host: remoteAddress.replace(/^::ffff:(?=\d+\.)/, ""), port: remotePort };
}
