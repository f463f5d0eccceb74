import type { Caller } from "../../access/caller.js";
import { DoctorService } from "../../gen/hopmq/v1/doctor_pb.js";
import { formatSize } from "../../model/units.js";
import type { Run } from "../../node/run.js";
import type { Keyring } from "../../recovery/signatures.js";
import { ABSENT_KEY } from "../../store/keys.js";
import type { Door } from "../../transport/network.js";
import type { AdminDoor } from "../admin-door.js";
import { askAt } from "../ask-at.js";
import type { OpenPorts } from "../listeners.js";
import { LOOK, NEIGHBOUR_OR_CALLER } from "../rule.js";
import { judgeLinks } from "./judge-links.js";
import { judgeCertificate, judgeClock, judgeListening, judgeRoom, judgeSync } from "./judge.js";
import { EXAMINATION_MS, MAX_NEIGHBOURS_EXAMINED } from "./limits.js";
import { inTime, readClock, timeSyncs } from "./measure.js";
import type { ClockReading } from "./measure.js";
import { fine, untested, warning } from "./observation.js";
import type { Observation } from "./observation.js";
import { spokenDate, spokenEndpoint } from "./spoken.js";

const { examine, introduce } = DoctorService.method;

export function doctorDoors(door: AdminDoor, keyring: Keyring | undefined, ports: () => OpenPorts): Door[] {
  return [
    door(introduce, NEIGHBOUR_OR_CALLER, ({ plan, scope }) => ({
      network: plan.topology.network,
      node: plan.node,
      wallMs: BigInt(Math.floor(scope.clock.wall())),
    })),
    door(examine, LOOK, async (run, _, caller) => {
      const { plan, scope } = run;
      const links = Array.from(run.links, ({ report }) => report);
      const up = links.filter(({ state }) => state === "up").map(({ peer }) => peer);
      const [syncMs, readings] = await Promise.all([
        timeSyncs(scope.clock, () => commitNothing(run)),
        readClocks(door, run, caller, up.slice(0, MAX_NEIGHBOURS_EXAMINED)),
      ]);
      const observations = [
        fine("node", `${plan.node} is running.`),
        judgeCertificate(keyring, scope.clock.wall()),
        roomOf(run),
        ...damageOf(run),
        judgeSync(syncMs),
        judgePorts(ports()),
        ...judgeListening(plan.topology, plan.settings),
        ...judgeLinks(links, plan.neighbours),
        judgeClock(scope.clock.wall(), readings),
      ];
      return { node: plan.node, observations };
    }),
  ];
}

/** It goes the way of a message, to whatever store, and waits behind the same traffic. */
function commitNothing({ context: { committer } }: Run): Promise<void> {
  committer.delete(ABSENT_KEY);
  return committer.committed();
}

/** What a link heard in its handshake will not do: a clock may have been set since. */
async function readClocks(
  door: AdminDoor,
  run: Run,
  caller: Caller,
  peers: readonly string[],
): Promise<ClockReading[]> {
  const { clock } = run.scope;
  const read = async (node: string): Promise<ClockReading> => {
    const askedAt = clock.now();
    const answer = await askAt(door, { run, caller, node, waitMs: EXAMINATION_MS }, introduce, {});
    return readClock(clock, askedAt, { ...answer, node });
  };
  const readings = await Promise.all(peers.map((peer) => inTime(clock, read(peer)).catch(() => undefined)));
  return readings.filter((reading) => reading !== undefined);
}

function roomOf({ plan: { settings }, context, space: { capacityBytes } }: Run): Observation {
  const { heldBytes } = context.blocks;
  const byMaxDisk = capacityBytes === settings.maxDiskBytes;
  if (byMaxDisk || !settings.store) return judgeRoom({ heldBytes, capacityBytes, byMaxDisk });
  return warning(
    "disk",
    `The store holds ${formatSize(heldBytes)}. PostgreSQL does not tell how much room is left, so its disk could fill unnoticed.`,
    "Set max_disk well below the size of the database's disk.",
  );
}

function damageOf({ context }: Run): Observation[] {
  const times = context.damage.latest.map(({ foundAtMs }) => Number(foundAtMs));
  if (times.length === 0) return [];
  const text = `The node has found damage in its store, last on ${spokenDate(Math.max(...times))}.`;
  return [
    warning(
      "disk",
      text,
      'Check the disk, and replace it if in doubt. "hopmq status" names what was damaged.',
    ),
  ];
}

function judgePorts({ listen, http }: OpenPorts): Observation {
  if (!listen) return untested("port", "It is moving to another port.");
  const web = http ? `, and for HTTP on ${spokenEndpoint(http)}` : "";
  return fine("port", `It listens on ${spokenEndpoint(listen)}${web}.`);
}
