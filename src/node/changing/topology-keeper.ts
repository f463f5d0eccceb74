import { create, toBinary } from "@bufbuild/protobuf";
import { TopologyRecord_Runs as Runs, TopologyRecordSchema } from "../../gen/hopmq/store/v1/topology_pb.js";
import type { TopologyRecord } from "../../gen/hopmq/store/v1/topology_pb.js";
import { AppliedVersionSchema } from "../../gen/hopmq/v1/topology_pb.js";
import type { AppliedVersion } from "../../gen/hopmq/v1/topology_pb.js";
import { isNewer } from "../../link/versions.js";
import type { VersionKeeper, VersionStamp } from "../../link/versions.js";
import { decode } from "../../model/decode.js";
import { demand, HopmqError, toHopmqError } from "../../model/errors.js";
import { sparingly } from "../../model/log.js";
import type { Log } from "../../model/log.js";
import { printable } from "../../model/text.js";
import { formatDuration, formatSize } from "../../model/units.js";
import { parseCheckedTopology } from "../../routing/check-topology.js";
import { TOPOLOGY_KEY } from "../../store/keys.js";
import { decodeRecord } from "../../store/record.js";
import type { Store } from "../../store/store.js";
import { MAX_SERIAL, MAX_VERSION_BYTES } from "../../topology/limits.js";
import { unpack } from "../../topology/pack.js";
import type { NodeSettings, Topology } from "../../topology/topology.js";
import type { Run, Surroundings } from "../run.js";
import { checkReload, checkVersion } from "./check-change.js";
import {
  besideFile,
  NO_RECORD,
  setAside,
  stampOf,
  textInForce,
  turned,
  withdrawn,
  withVersion,
} from "./standing.js";

/** Where a node's topology comes from. */
export interface TopologySource {
  /** The node's file as it is now. Rejects with BAD_TOPOLOGY. */
  read(): Promise<Topology>;
  /** Fits a topology to a world in which its addresses do not hold. */
  place?(topology: Topology): Topology | Promise<Topology>;
}

export interface KeeperHost extends Pick<Surroundings, "clock" | "log"> {
  readonly node: string;
  readonly source: TopologySource;
  /** Called before each run. If it rejects, the node may be listening nowhere. */
  listen(settings: NodeSettings): Promise<void>;
  /** Ends the run in good order, and begins another. */
  renew(): void;
}

export interface Reloaded {
  /** What the node is to run. */
  readonly topology: Topology;
  readonly changed: boolean;
  /** Of the applied version that stays in force. 0 if the file is. */
  readonly serial: number;
}

/** How long a node may be without any neighbour under a new version. It doubles with each turn, up to the longest. */
export const TRIAL_MS = 60_000;
const LONGEST_TRIAL_MS = 3_600_000;

/** A version is passed on before it is run, as it may do away with the link. This is how long that may take. */
const PASS_ON_MS = 30_000;

/** Before a change, this also lets the answer to whoever asked for it leave over the links. */
const LOOK_MS = 100;

/**
 * Decides which topology a node runs: its file, the version that an administrator has applied, or the one before
 * that. Whichever came last wins. A change is first stored, and then made by beginning a new run.
 */
export class TopologyKeeper implements VersionKeeper {
  readonly #host: KeeperHost;
  readonly #quietLog: Log;
  /** As it was last read, and placed. */
  #file: Topology;
  #record = NO_RECORD;
  #isSaved = true;
  /** What follows from those two, and what runs or ran last. */
  #wanted: Topology;
  #running: Topology | undefined;
  /** The record's version, if it can be read. */
  #version: { readonly topology: Topology; readonly encoded: Uint8Array } | undefined;
  /** Why the file does not run after all. */
  #fault = "";
  #highestHeard = 0;
  #openOffers = 0;
  #trialMs = TRIAL_MS;
  #run: Run | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  /** `file` has been placed. */
  constructor(host: KeeperHost, file: Topology) {
    this.#host = host;
    this.#quietLog = sparingly(host.log, host.clock);
    this.#file = this.#wanted = file;
  }

  /** What the next run is to have. */
  get topology(): Topology {
    return this.#wanted;
  }

  get stamp(): VersionStamp {
    return stampOf(this.#record);
  }

  get setback(): string {
    return this.#fault || this.#record.setback;
  }

  get isUnsettled(): boolean {
    return this.#record.onTrial || this.#isBehind;
  }

  get isChanging(): boolean {
    return this.#openOffers > 0 || this.#isBehind;
  }

  /** A takeover is a start, so it reads the file: a reload reaches only the process that is active. */
  takeOver(): Promise<void> {
    return this.#inTurn(async () => {
      const { node, log } = this.#host;
      this.#file = await this.#readFile().catch((error: unknown) => {
        const { code, message } = toHopmqError(error);
        log.error({ code }, `${node} takes over with its file as it last read it. ${message}`);
        return this.#file;
      });
    });
  }

  /** Chooses the topology for a run on this store, and listens where that says. A standby has no store yet. */
  prepare(store: Store | undefined): Promise<void> {
    return this.#inTurn(async () => {
      if (store) await this.#load(store);
      try {
        await this.#listen();
      } catch (error) {
        if (!(await this.#retreat(toHopmqError(error)))) throw error;
        await this.#listen();
      }
    });
  }

  /** A run has begun. */
  attend(run: Run): void {
    const { topology } = run.plan;
    const { node, log } = this.#host;
    if (topology.digest !== (this.#running ?? this.#file).digest) {
      const other = this.#record.runs === Runs.PREVIOUS ? "the topology that it had before" : "its file";
      const what = this.#record.runs === Runs.APPLIED ? `applied version ${this.stamp.serial}` : other;
      log.info({ digest: topology.digest }, `${node} now runs ${what} (${topology.digest}).`);
    }
    this.#running = topology;
    this.#run = run;
    run.scope.onEnd(() => (this.#run = undefined));
    if (!this.#isSaved) this.#save(run, this.#record);
    this.#pursue(run);
  }

  /** Reads the file again. If this rejects, nothing has changed. */
  reload({ fromFile = false, dryRun = false } = {}): Promise<Reloaded> {
    return this.#inTurn(async () => {
      const file = await this.#readFile();
      const isInForce = this.#record.runs !== Runs.UNSPECIFIED;
      const isNews = file.digest !== this.#file.digest && file.digest !== this.#wanted.digest;
      const stays = isInForce && !fromFile && !isNews;
      const topology = stays ? this.#wanted : file;
      const changed = topology.digest !== (this.#running ?? this.#wanted).digest;
      if (!dryRun) {
        if (isInForce && !stays) await this.#adopt(setAside(this.#record), file);
        this.#file = file;
        this.#wanted = topology;
        this.#fault = "";
        if (this.#run && changed) this.#changeSoon(this.#run);
      }
      return { topology, changed, serial: stays ? this.stamp.serial : 0 };
    });
  }

  /** Makes a new version. If this rejects with anything but UNREACHABLE, nothing has changed. */
  apply(deflatedText: Uint8Array, author: string, { replaces = "", dryRun = false }): Promise<VersionStamp> {
    return this.#inTurn(async () => {
      const { node } = this.#host;
      const topology = await this.#parse(deflatedText);
      const serial = Math.max(this.stamp.serial, this.#highestHeard) + 1;
      if (replaces !== "" && replaces !== this.#wanted.digest)
        throw new HopmqError("REFUSED", `The topology of ${node} has changed meanwhile. Compare again.`);
      const stamp = { serial, digest: topology.digest };
      if (!dryRun)
        await this.#take(create(AppliedVersionSchema, { stamp, author, deflatedText }), topology, false);
      return stamp;
    });
  }

  versionFor(node: string): Uint8Array | undefined {
    return this.#version?.topology.nodes.has(node) ? this.#version.encoded : undefined;
  }

  heardOf({ serial }: VersionStamp): void {
    this.#highestHeard = Math.max(this.#highestHeard, Math.min(serial, MAX_SERIAL));
  }

  offer(from: string, encoded: Uint8Array): void {
    const work = async (): Promise<void> => {
      const version = decode(AppliedVersionSchema, encoded);
      demand(version.stamp !== undefined && version.stamp.serial <= MAX_SERIAL, "a version has no serial");
      if (!isNewer(version.stamp, this.stamp)) return;
      await this.#take(version, await this.#parse(version.deflatedText).catch(toHopmqError), true);
    };
    this.#openOffers++;
    const looked = this.#inTurn(work).finally(() => this.#openOffers--);
    // The neighbour brings it again in the next session.
    looked.catch((error: unknown) => {
      const { code, message } = toHopmqError(error, "PROTOCOL_ERROR");
      if (code !== "UNREACHABLE")
        this.#quietLog.warn({ code, peer: from }, `Ignored a topology from ${from}. ${message}`);
    });
  }

  /** Whether what is wanted has yet to run. */
  get #isBehind(): boolean {
    return this.#wanted.digest !== this.#running?.digest;
  }

  async #take(
    version: AppliedVersion,
    topology: Topology | HopmqError,
    isFromNeighbour: boolean,
  ): Promise<void> {
    const { node, log } = this.#host;
    const { plan, versions } = this.#needRun();
    // A file that was edited before now, and never reloaded, is older than the version too.
    const file = await this.#readFile().catch(() => this.#file);
    const isUnfit = topology instanceof HopmqError;
    const record = withVersion(this.#record, {
      version,
      running: plan.topology,
      files: [this.#file.digest, file.digest],
      isRisky: !isUnfit && topology.nodes.size > 1 && (isFromNeighbour || versions.isConnected),
    });
    const name = `version ${stampOf(record).serial} of the topology`;
    const kept = isUnfit ? withdrawn(record, `${node} cannot run ${name}. ${topology.message}`) : record;
    await this.#adopt(kept, file);
    this.#trialMs = TRIAL_MS;
    if (isUnfit) log.error({ code: topology.code }, kept.setback);
    else
      log.info(
        { digest: topology.digest },
        `Has ${name}, applied by ${printable(version.author.slice(0, 400))}.`,
      );
  }

  /** Stores the record, and only then acts on it. */
  async #adopt(record: TopologyRecord, file = this.#file): Promise<void> {
    const run = this.#needRun();
    this.#save(run, record);
    await new Promise<void>((resolve, reject) => {
      const forget = run.scope.onEnd(({ message }) => reject(new HopmqError("UNREACHABLE", message)));
      run.context.committer.afterCommit(() => {
        forget();
        resolve();
      });
    });
    this.#file = file;
    await this.#follow(record);
    run.versions.changed();
    this.#pursue(run);
  }

  async #load(store: Store): Promise<void> {
    const [value] = await store.read([TOPOLOGY_KEY]);
    const saved = (value && decodeRecord(TOPOLOGY_KEY, TopologyRecordSchema, value)) ?? NO_RECORD;
    const record = besideFile(saved, this.#file);
    if (record !== saved) {
      const cause = `The file of ${this.#host.node} has changed since version ${stampOf(saved).serial} was applied`;
      this.#host.log.warn({}, `${cause}, so the file is what runs.`);
    }
    await this.#follow(record);
    this.#isSaved = this.#record === saved;
  }

  /** Makes this the record in memory, and reads the topologies that it holds. */
  async #follow(record: TopologyRecord): Promise<void> {
    const { version } = record;
    const read = (text: Uint8Array | undefined): Promise<Topology | HopmqError> | undefined =>
      text?.length ? this.#parse(text).catch(toHopmqError) : undefined;
    const isSameVersion = !isNewer(stampOf(record), this.stamp) && !isNewer(this.stamp, stampOf(record));
    const known = isSameVersion && record.runs !== Runs.UNSPECIFIED ? this.#version?.topology : undefined;
    const applied = known ?? (await read(version?.deflatedText));
    const inForce = record.runs === Runs.APPLIED ? applied : await read(textInForce(record));
    const isRead = applied !== undefined && !(applied instanceof HopmqError);
    this.#version =
      isRead && version ? { topology: applied, encoded: toBinary(AppliedVersionSchema, version) } : undefined;
    this.#record = record;
    this.#wanted = inForce === undefined || inForce instanceof HopmqError ? this.#file : inForce;
    // As after a return to an older release.
    this.#fault =
      inForce instanceof HopmqError ? `Its file runs in place of what was applied. ${inForce.message}` : "";
    if (this.#fault) this.#quietLog.error({ code: "BAD_TOPOLOGY" }, this.#fault);
  }

  /** The node cannot listen where the topology says. Returns whether there is another to run. */
  async #retreat({ code, message }: HopmqError): Promise<boolean> {
    const running = this.#isBehind ? this.#running : undefined;
    const setback = `${this.#host.node} has gone back to the topology that it had. ${message}`;
    if (this.#record.runs === Runs.APPLIED && (running || this.#record.onTrial)) {
      await this.#follow(withdrawn(this.#record, setback));
      this.#isSaved = false;
    } else if (running) {
      this.#wanted = running;
      this.#fault = setback;
    } else return false;
    this.#host.log.error({ code }, setback);
    return true;
  }

  /** Ends a run that has the wrong topology. In one that has the right one, a trial goes on. */
  #pursue(run: Run): void {
    if (this.#wanted.digest !== run.plan.topology.digest) this.#changeSoon(run);
    else this.#watchTrial(run);
  }

  #changeSoon(run: Run): void {
    const { clock } = run.scope;
    const deadline = clock.now() + PASS_ON_MS;
    const look = (): void => {
      if (!run.versions.arePassedOn && clock.now() < deadline) clock.after(LOOK_MS, look);
      else if (this.#wanted.digest !== run.plan.topology.digest) this.#host.renew();
    };
    clock.after(LOOK_MS, look);
  }

  #watchTrial(run: Run): void {
    const { clock } = run.scope;
    const { node, log } = this.#host;
    const [record, trialMs] = [this.#record, this.#trialMs];
    const deadline = clock.now() + trialMs;
    const conclude = async (): Promise<void> => {
      if (this.#record !== record) return;
      if (run.versions.hasMetNeighbour) return this.#adopt({ ...record, onTrial: false });
      const failure = `${node} reached no neighbour in ${formatDuration(trialMs)}`;
      const why = [...run.links][0]?.report.reason ?? "It has no link.";
      const version = `version ${this.stamp.serial} of the topology`;
      const next = turned(record, `${failure} with ${version}, and went back to the one before. ${why}`);
      await this.#adopt(next);
      this.#trialMs = Math.min(2 * trialMs, LONGEST_TRIAL_MS);
      log.warn({}, next.setback || `${failure} with the old topology either, and tries ${version} again.`);
    };
    const look = (): void => {
      if (!run.versions.hasMetNeighbour && clock.now() < deadline) clock.after(LOOK_MS, look);
      // If the run ends first, the next one takes up the trial.
      else this.#inTurn(conclude).catch(() => {});
    };
    if (record.onTrial) look();
  }

  async #readFile(): Promise<Topology> {
    const file = await this.#place(await this.#host.source.read());
    checkReload(this.#file, file, this.#host.node);
    return file;
  }

  async #parse(deflatedText: Uint8Array): Promise<Topology> {
    if (deflatedText.length > MAX_VERSION_BYTES) {
      const remedy = "Declare like nodes with a range, or copy the file to each site and reload.";
      throw new HopmqError(
        "TOO_LARGE",
        `The topology is over ${formatSize(MAX_VERSION_BYTES)} compressed. ${remedy}`,
      );
    }
    const topology = parseCheckedTopology(unpack(deflatedText), "the applied topology");
    checkVersion(this.#file, topology, this.#host.node);
    return this.#place({ ...topology, tls: this.#file.tls });
  }

  async #place(topology: Topology): Promise<Topology> {
    return this.#host.source.place?.(topology) ?? topology;
  }

  async #listen(): Promise<void> {
    const settings = this.#wanted.nodes.get(this.#host.node);
    if (settings) await this.#host.listen(settings);
  }

  #save({ context }: Run, record: TopologyRecord): void {
    context.committer.put(TOPOLOGY_KEY, TopologyRecordSchema, () => record);
    this.#isSaved = true;
  }

  #needRun(): Run {
    if (this.#run) return this.#run;
    throw new HopmqError(
      "UNREACHABLE",
      `${this.#host.node} does not have its store open. Try again in a moment.`,
    );
  }

  #inTurn<Result>(step: () => Promise<Result>): Promise<Result> {
    const done = this.#turn.then(step);
    this.#turn = done.catch(() => {});
    return done;
  }
}
