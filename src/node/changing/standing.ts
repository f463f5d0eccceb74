import { create } from "@bufbuild/protobuf";
import { TopologyRecord_Runs as Runs, TopologyRecordSchema } from "../../gen/hopmq/store/v1/topology_pb.js";
import type { TopologyRecord } from "../../gen/hopmq/store/v1/topology_pb.js";
import type { AppliedVersion } from "../../gen/hopmq/v1/topology_pb.js";
import { NO_VERSION } from "../../link/versions.js";
import type { VersionStamp } from "../../link/versions.js";
import { pack } from "../../topology/pack.js";
import type { Topology } from "../../topology/topology.js";

// What a node's record of applied versions becomes at each event. Nothing here has an effect.

/** A pair's two machines, or a site's disk and its backup, may each be some files behind. */
const MAX_SUPERSEDED = 64;

export const NO_RECORD = create(TopologyRecordSchema);

export function stampOf({ version }: TopologyRecord): VersionStamp {
  const { serial, digest } = version?.stamp ?? NO_VERSION;
  return { serial, digest };
}

/** The text that is to run. Undefined if that is the node's file. */
export function textInForce({ runs, version, previous }: TopologyRecord): Uint8Array | undefined {
  if (runs === Runs.UNSPECIFIED) return undefined;
  return runs === Runs.APPLIED ? version?.deflatedText : previous;
}

export interface Arrival {
  readonly version: AppliedVersion;
  readonly running: Topology;
  /** The digests that the node's file has, and had when it was last read. */
  readonly files: readonly string[];
  /** Whether the node has a neighbour to lose by it. */
  readonly isRisky: boolean;
}

export function withVersion(
  record: TopologyRecord,
  { version, running, files, isRisky }: Arrival,
): TopologyRecord {
  const digest = version.stamp?.digest ?? "";
  const digests = [...files, digest];
  return create(TopologyRecordSchema, {
    version,
    runs: Runs.APPLIED,
    // A version that is on trial is nothing to go back to.
    previous: record.onTrial ? record.previous : pack(running.text()),
    onTrial: record.onTrial || (isRisky && digest !== running.digest),
    superseded: [...record.superseded.filter((each) => !digests.includes(each)), ...new Set(digests)].slice(
      -MAX_SUPERSEDED,
    ),
  });
}

/** The node cannot run the version, and so will not try again. */
export function withdrawn(record: TopologyRecord, setback: string): TopologyRecord {
  return { ...record, runs: Runs.PREVIOUS, onTrial: false, setback };
}

/** A trial has run out. If going back has not helped either, the fault may have been the line's, so it tries again. */
export function turned(record: TopologyRecord, setback: string): TopologyRecord {
  return record.runs === Runs.APPLIED
    ? { ...record, runs: Runs.PREVIOUS, setback }
    : { ...record, runs: Runs.APPLIED, setback: "" };
}

/** Only the stamp is kept, so that no neighbour brings that version again. */
export function setAside(record: TopologyRecord): TopologyRecord {
  return create(TopologyRecordSchema, { version: { stamp: stampOf(record) } });
}

/** As a run begins. */
export function besideFile(record: TopologyRecord, file: Topology): TopologyRecord {
  return record.runs === Runs.UNSPECIFIED || record.superseded.includes(file.digest)
    ? record
    : setAside(record);
}
