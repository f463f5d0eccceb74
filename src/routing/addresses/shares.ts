import { crc32 } from "node:zlib";
import { formatTarget } from "../../model/bundle.js";
import type { Target } from "../../model/bundle.js";

export interface Weighted extends Target {
  readonly weight?: number | undefined;
}

interface Rota {
  /** The sum of the weights, which is what one message is worth. */
  readonly total: number;
  /** By queue, how much it is owed. */
  readonly credits: ReadonlyMap<string, number>;
}

/** Forgetting whose turn it is only makes one round uneven. */
const REMEMBERED_ROTAS = 65_536;

/** Shares messages out by weight, so evenly that no queue is ever a whole message ahead of its due. */
export class Rotas {
  readonly #rotas = new Map<string, Rota>();

  /** How many of the next `count` messages each of `queues` gets. */
  share(rota: string, queues: readonly Weighted[], count: number): number[] {
    const before = this.#rotas.get(rota);
    const total = queues.reduce((sum, { weight = 1 }) => sum + weight, 0);
    // When queues come or go, half a message that is owed has to stay half a message.
    const scale = total / (before?.total ?? total);
    const accounts = queues.map((queue) => {
      const name = formatTarget(queue);
      return { name, weight: queue.weight ?? 1, credit: scale * (before?.credits.get(name) ?? 0), share: 0 };
    });
    for (let message = 0; message < count; message++) {
      for (const account of accounts) account.credit += account.weight;
      const richest = accounts.reduce((most, account) => (account.credit > most.credit ? account : most));
      richest.credit -= total;
      richest.share++;
    }
    if (this.#rotas.size >= REMEMBERED_ROTAS) this.#rotas.clear();
    this.#rotas.set(rota, { total, credits: new Map(accounts.map(({ name, credit }) => [name, credit])) });
    return accounts.map(({ share }) => share);
  }
}

/**
 * Returns a function that gives each key its queue, by rendezvous hashing: every queue draws a lot for the key, and
 * the best lot wins. So every node agrees, and a queue that comes or goes moves no keys but its own. Nodes of
 * different releases have to agree too, so this must not change.
 */
export function affinityAmong<Queue extends Weighted>(queues: readonly Queue[]): (key: string) => Queue {
  const seeded = queues.map((queue) => ({ queue, seed: scramble(crc32(formatTarget(queue))) }));
  return (key) => {
    const hash = crc32(key);
    const lots = seeded.map(({ queue, seed }) => ({
      queue,
      lot: (queue.weight ?? 1) / -Math.log((scramble(hash ^ seed) + 0.5) / 2 ** 32),
    }));
    return lots.reduce((best, each) => (each.lot > best.lot ? each : best)).queue;
  };
}

/** The last step of MurmurHash3. A CRC alone is linear, and would rank the queues alike for related keys. */
function scramble(value: number): number {
  let bits = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (bits ^ (bits >>> 16)) >>> 0;
}
