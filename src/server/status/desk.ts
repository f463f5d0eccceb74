import { Presence } from "../../gen/hopmq/v1/status_pb.js";
import type { NodeReport } from "../../gen/hopmq/v1/status_pb.js";
import { CutOff } from "../../link/signals/errands.js";
import type { Clock } from "../../model/clock.js";
import { HopmqError, toHopmqError } from "../../model/errors.js";
import { formatDuration } from "../../model/units.js";

/** What is known of one node. status.proto describes it, as a NodeStatus. */
export interface Sight {
  readonly name: string;
  readonly presence: Presence;
  readonly failure: HopmqError | undefined;
  readonly report: NodeReport | undefined;
  readonly ageMs: number;
  readonly roundTripMs: number;
  readonly skewMs: number;
}

export interface Gathering {
  readonly waitMs: number;
  readonly maxAgeMs: number;
  readonly ask: (node: string) => Promise<NodeReport>;
}

/** What a desk keeps of one node. */
interface Dossier {
  last?: {
    readonly report: NodeReport;
    readonly cameAt: number;
    readonly roundTripMs: number;
    readonly skewMs: number;
  };
  /** Why the latest question that has ended brought no report. */
  failure?: HopmqError | undefined;
  asking?: { readonly since: number; readonly ended: Promise<void> } | undefined;
}

/** A node that is slow to answer is not silent until it takes this many times as long as before. */
const SLOWNESS = 3;

/** Keeps the latest report of every node, so that one that is away still has figures, and one that is slow is not waited for. */
export class Desk {
  readonly #clock: Clock;
  readonly #dossiers = new Map<string, Dossier>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** A node has one question at a time, however many are looking. */
  async gather(names: readonly string[], { waitMs, maxAgeMs, ask }: Gathering): Promise<Sight[]> {
    const dossiers = names.map((name) => {
      const dossier = this.#dossiers.get(name) ?? {};
      this.#dossiers.set(name, dossier);
      const isFresh = dossier.last && !dossier.failure && this.#clock.now() - dossier.last.cameAt < maxAgeMs;
      if (!isFresh) dossier.asking ??= { since: this.#clock.now(), ended: this.#ask(dossier, ask(name)) };
      return { name, dossier };
    });
    await new Promise<void>((resolve) => {
      const cancel = this.#clock.after(waitMs, resolve);
      void Promise.all(dossiers.flatMap(({ dossier }) => dossier.asking?.ended ?? [])).then(() => {
        cancel();
        resolve();
      });
    });
    return dossiers.map(({ name, dossier }) => this.#sightOf(name, dossier));
  }

  async #ask(dossier: Dossier, answer: Promise<NodeReport>): Promise<void> {
    const askedAt = this.#clock.now();
    try {
      const report = await answer;
      const cameAt = this.#clock.now();
      const roundTripMs = cameAt - askedAt;
      const skewMs = Number(report.wallMs) - (this.#clock.wall() - roundTripMs / 2);
      dossier.last = { report, cameAt, roundTripMs, skewMs };
      dossier.failure = undefined;
    } catch (error) {
      dossier.failure = toHopmqError(error);
      if (dossier.failure.code === "ACCESS_DENIED") delete dossier.last;
    }
    dossier.asking = undefined;
  }

  #sightOf(name: string, dossier: Dossier): Sight {
    const { report, cameAt = this.#clock.now(), roundTripMs = 0, skewMs = 0 } = dossier.last ?? {};
    const failure = this.#failureOf(name, dossier);
    return {
      name,
      presence: presenceOf(failure),
      failure,
      report,
      ageMs: this.#clock.now() - cameAt,
      roundTripMs,
      skewMs,
    };
  }

  #failureOf(name: string, { last, failure, asking }: Dossier): HopmqError | undefined {
    if (!asking)
      return failure?.code === "TIMEOUT" ? new HopmqError("TIMEOUT", `${name} has not answered.`) : failure;
    const waitedMs = this.#clock.now() - asking.since;
    if (last && !failure && waitedMs < SLOWNESS * last.roundTripMs) return undefined;
    return new HopmqError("TIMEOUT", `${name} has not answered in ${formatDuration(waitedMs)}.`);
  }
}

function presenceOf(failure: HopmqError | undefined): Presence {
  if (!failure) return Presence.ONLINE;
  if (failure instanceof CutOff || failure.code === "NO_ROUTE") return Presence.OFFLINE;
  return failure.code === "TIMEOUT" ? Presence.SILENT : Presence.REFUSING;
}
