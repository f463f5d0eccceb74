// What the facts mean, whether a running node gathered them or a command beside a stopped one.
import { MAX_SKEW_MS } from "../../link/skew.js";
import { isLoopback } from "../../model/endpoint.js";
import { someOf } from "../../model/text.js";
import { formatSize, MiB } from "../../model/units.js";
import type { Keyring } from "../../recovery/signatures.js";
import type { NodeSettings, Topology } from "../../topology/topology.js";
import { expiryOf, holderOf } from "../../transport/tls/certificate.js";
import { EXPIRY_WARNING_MS } from "../../transport/tls/limits.js";
import { DISK_CRITICAL, DISK_WARNING } from "../status/troubles.js";
import { EXAMINATION_MS } from "./limits.js";
import type { ClockReading } from "./measure.js";
import { causeAndRemedy, fault, fine, warning } from "./observation.js";
import type { Observation } from "./observation.js";
import { spokenDate, spokenDuration, spokenEndpoint, spokenTime } from "./spoken.js";

/** A node that holds little is still in danger on a disk that something else has nearly filled. */
const LITTLE_ROOM_BYTES = 100 * MiB;

/** Several times what a spinning disk takes. */
const SLOW_SYNC_MS = 100;

/** A machine that has lost its time starts in 1970, or in the year that it was made. */
const EARLIEST_WALL_MS = Date.UTC(2025, 0);

export interface Room {
  readonly heldBytes: number;
  readonly capacityBytes: number;
  /** Whether it is that setting, and not the disk, that bounds the capacity. */
  readonly byMaxDisk: boolean;
}

export function judgeRoom({ heldBytes, capacityBytes, byMaxDisk }: Room): Observation {
  const share = capacityBytes === 0 ? 1 : heldBytes / capacityBytes;
  const roomBytes = Math.max(0, capacityBytes - heldBytes);
  const fullness = `The store is ${Math.floor(100 * share)} percent full`;
  const text = `${fullness}, with room for ${formatSize(roomBytes)} more${byMaxDisk ? " under max_disk" : ""}.`;
  const remedy = `${byMaxDisk ? "Raise max_disk" : "Free some space on the disk"}, or let the queues drain. Delete nothing in the data directory.`;
  if (share >= DISK_CRITICAL) return fault("disk", text, remedy);
  const isTight = share >= DISK_WARNING || (!byMaxDisk && roomBytes < LITTLE_ROOM_BYTES);
  return isTight ? warning("disk", text, remedy) : fine("disk", text);
}

export function judgeSync(syncMs: number): Observation {
  const remedy =
    "Find what else is using the disk, and look for its errors in the system's log. Or move to a faster one.";
  if (syncMs === Infinity)
    return fault("sync", `A write did not reach the disk within ${spokenDuration(EXAMINATION_MS)}.`, remedy);
  const text = `A write takes ${spokenDuration(syncMs)} to reach the disk`;
  return syncMs < SLOW_SYNC_MS
    ? fine("sync", `${text}.`)
    : warning("sync", `${text}, and every send waits for one.`, remedy);
}

export function judgeCertificate(keyring: Keyring | undefined, wallMs: number): Observation {
  if (!keyring)
    return fine("certificate", "The network uses no certificates, so its links are not encrypted.");
  const { pair, trust } = keyring;
  const renew = `Run "hopmq cert issue ${pair.identity.name} --force" where the authority is, and copy the two files here.`;
  const flaw = trust.flawOf(pair.chain, wallMs);
  if (flaw?.kind === "not yet valid") {
    const text = `The certificate is not valid yet, by a clock that says ${spokenTime(wallMs)}.`;
    return fault("certificate", text, "Set this machine's clock.");
  }
  if (flaw && flaw.kind !== "expired") {
    const [cause, remedy] = causeAndRemedy(`Others refuse the certificate: ${flaw.explanation}`, renew);
    return fault("certificate", cause, flaw.kind === "revoked" ? renew : remedy);
  }
  const first = (trust.pathOf(pair.chain) ?? pair.chain).reduce((a, b) =>
    expiryOf(b) < expiryOf(a) ? b : a,
  );
  const [whose, date] = [`The certificate of ${holderOf(first)}`, spokenDate(expiryOf(first))];
  const remedy = first.ca ? 'Change the authority, beginning with "hopmq cert init --add".' : renew;
  if (flaw)
    return fault(
      "certificate",
      `${whose} expired on ${date}.`,
      `${remedy} If that day is yet to come, set the clock.`,
    );
  const leftMs = expiryOf(first) - wallMs;
  return leftMs > EXPIRY_WARNING_MS
    ? fine("certificate", `${whose} is valid until ${date}.`)
    : warning("certificate", `${whose} expires in ${spokenDuration(leftMs)}, on ${date}.`, remedy);
}

export function judgeClock(wallMs: number, readings: readonly ClockReading[]): Observation {
  const says = `The clock says ${spokenTime(wallMs)}`;
  const turnOn = 'and keep it right, as "timedatectl set-ntp true" does';
  if (wallMs < EARLIEST_WALL_MS) return fault("clock", `${says}, which cannot be.`, `Set it, ${turnOn}.`);
  if (readings.length === 0)
    return fine("clock", `${says}. No neighbour has told its time, so compare that with yours.`);
  const differing = readings.filter(({ aheadMs, errorMs }) => Math.abs(aheadMs) - errorMs >= MAX_SKEW_MS);
  const [first, ...others] = differing;
  if (!first) return fine("clock", `${says}, and agrees with ${someOf(readings.map(({ peer }) => peer))}.`);
  const gap = `${spokenDuration(Math.abs(first.aheadMs))} ${first.aheadMs > 0 ? "behind" : "ahead of"} ${first.peer}`;
  const rest = others.length > 0 ? ` It also differs from ${someOf(others.map(({ peer }) => peer))}.` : "";
  const share = differing.length / readings.length;
  const suspect =
    readings.length === 1 || share === 0.5
      ? "the clock that is wrong"
      : share > 0.5
        ? "this machine's clock"
        : `the clock at ${someOf(differing.map(({ peer }) => peer))}`;
  return warning("clock", `${says}, which is ${gap}.${rest}`, `Set ${suspect}, ${turnOn}.`);
}

/** It is only a warning, since a proxy or a tunnel on the machine may pass their calls on. */
export function judgeListening({ links }: Topology, { name, listen }: NodeSettings): Observation[] {
  const dialled = links
    .flatMap(({ to, addresses }) => (to === name ? addresses : []))
    .find((address) => !isLoopback(address));
  if (!dialled || !listen.every(isLoopback)) return [];
  const text = `Neighbours dial ${spokenEndpoint(dialled)}, but ${name} takes calls only from its own machine.`;
  return [
    warning(
      "port",
      text,
      `Set its "listen" to 0.0.0.0:${dialled.port}, unless a proxy here passes the calls on.`,
    ),
  ];
}
