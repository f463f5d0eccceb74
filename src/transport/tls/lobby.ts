import type { Socket } from "node:net";

export interface LobbyLimits {
  readonly maxHandshakes: number;
  readonly handshakeMs: number;
}

/** The connections that have not yet proved who they are. Anybody can make one, so both number and time are bounded. */
export class Lobby {
  readonly #limits: LobbyLimits;
  readonly #evicted: (socket: Socket, why: "full" | "late") => void;
  readonly #waiting = new Map<Socket, { readonly host: string; readonly deadline: NodeJS.Timeout }>();
  /** Oldest first. */
  readonly #byHost = new Map<string, Set<Socket>>();

  /** `evicted` is called just before a socket is destroyed. */
  constructor(limits: LobbyLimits, evicted: (socket: Socket, why: "full" | "late") => void) {
    this.#limits = limits;
    this.#evicted = evicted;
  }

  enter(socket: Socket): void {
    if (this.#waiting.size >= this.#limits.maxHandshakes) this.#makeRoom();
    const host = socket.remoteAddress ?? "";
    const deadline = setTimeout(() => this.#evict(socket, "late"), this.#limits.handshakeMs);
    this.#waiting.set(socket, { host, deadline });
    this.#byHost.set(host, (this.#byHost.get(host) ?? new Set<Socket>()).add(socket));
    socket.once("close", () => this.leave(socket));
  }

  leave(socket: Socket): void {
    const place = this.#waiting.get(socket);
    if (!place) return;
    clearTimeout(place.deadline);
    this.#waiting.delete(socket);
    const fellows = this.#byHost.get(place.host);
    fellows?.delete(socket);
    if (fellows?.size === 0) this.#byHost.delete(place.host);
  }

  clear(): void {
    for (const socket of this.#waiting.keys()) socket.destroy();
  }

  /** To turn newcomers away would let one host keep everybody out. So the host with the most loses its oldest. */
  #makeRoom(): void {
    let most = new Set<Socket>();
    for (const sockets of this.#byHost.values()) if (sockets.size > most.size) most = sockets;
    const [oldest] = most;
    if (oldest) this.#evict(oldest, "full");
  }

  #evict(socket: Socket, why: "full" | "late"): void {
    this.leave(socket);
    this.#evicted(socket, why);
    socket.destroy();
  }
}
