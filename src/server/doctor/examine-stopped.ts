// The examination of a node that cannot be asked, made on its machine with what it would use.
import { createServer } from "node:net";
import { Grade } from "../../gen/hopmq/v1/doctor_pb.js";
import { systemClock } from "../../model/clock.js";
import type { DatabaseUrl } from "../../model/database-url.js";
import type { Endpoint } from "../../model/endpoint.js";
import { toHopmqError } from "../../model/errors.js";
import { silentLog } from "../../model/log.js";
import { checkDirectory, withScratchFile } from "../../store/level/checkup.js";
import { neighboursOf } from "../../topology/topology.js";
import type { NodeSettings, Topology } from "../../topology/topology.js";
import { openPort } from "../../transport/open-port.js";
import type { Credentials } from "../../transport/tls/credentials.js";
import { loadNodeCredentials } from "../../transport/tls/node-credentials.js";
import { listenOnFirst } from "../listen-on-first.js";
import { dialNeighbours } from "./dial-neighbours.js";
import { judgeCertificate, judgeClock, judgeListening, judgeRoom, judgeSync } from "./judge.js";
import { timeSyncs } from "./measure.js";
import { causeAndRemedy, fault, fine, warning } from "./observation.js";
import type { Check, Observation } from "./observation.js";
import { spokenEndpoint } from "./spoken.js";

export interface Patient {
  readonly topology: Topology;
  readonly settings: NodeSettings;
  readonly directory: string;
  /** Why it cannot be asked. */
  readonly silence: string;
  /** Whether something has answered on its port as a node does, if only to refuse. */
  readonly isAlive: boolean;
  /** The command that starts it. */
  readonly start: string;
}

export async function examineStopped(patient: Patient): Promise<Observation[]> {
  const { topology, settings, directory } = patient;
  const { credentials, certificate } = await examineCertificate(topology, settings.name);
  const [store, ports, { neighbours, readings }] = await Promise.all([
    settings.store ? examineDatabase(settings.store) : examineDirectory(directory),
    examinePorts(patient),
    dialNeighbours(topology, [...neighboursOf(topology, settings.name).values()], credentials),
  ]);
  return [
    ...certificate,
    ...store,
    ...ports.observations,
    ...judgeListening(topology, settings),
    ...neighbours,
    judgeClock(systemClock.wall(), readings),
    // It comes last, as what is above is likely to be why.
    judgeSilence(patient, ports.isTaken),
  ];
}

function judgeSilence(
  { settings: { name }, silence, isAlive, start }: Patient,
  isTaken: boolean,
): Observation {
  const seeLog = "Mend any other fault first, and see the node's log.";
  if (isAlive)
    return fault("node", ...causeAndRemedy(`${name} is running, but could not be asked. ${silence}`, seeLog));
  if (isTaken) {
    const [cause] = causeAndRemedy(silence, "");
    return fault("node", `${name} does not answer. ${cause}`, `${seeLog} Restart it if it is stuck.`);
  }
  const remedy = `Mend whatever keeps it from starting. Then start its service, or run "${start}".`;
  return fault("node", `${name} is not running on this machine.`, remedy);
}

async function examineCertificate(
  { tls }: Topology,
  node: string,
): Promise<{ credentials?: Credentials; certificate: Observation[] }> {
  if (!tls) return { certificate: [judgeCertificate(undefined, systemClock.wall())] };
  const warnings: Observation[] = [];
  const warn = (_: object, message: string): void =>
    void warnings.push(warning("certificate", ...causeAndRemedy(message, "Check its files.")));
  try {
    const credentials = await loadNodeCredentials(tls.dir, node, { ...silentLog, warn });
    return { credentials, certificate: [judgeCertificate(credentials, systemClock.wall()), ...warnings] };
  } catch (error) {
    return {
      certificate: [faultOf("certificate", error, "Copy the node's files from where they were issued.")],
    };
  }
}

async function examineDirectory(directory: string): Promise<Observation[]> {
  const observations: Observation[] = [];
  try {
    const { path, hasStore, fileBytes, freeBytes } = await checkDirectory(directory);
    const empty = `There is no store in ${directory} yet, and one can be made. If the node keeps it elsewhere, give --data.`;
    observations.push(
      fine("disk", hasStore ? `The store in ${directory} can be written to.` : empty),
      // Files hold deleted messages too, so they say nothing of max_disk.
      judgeRoom({ heldBytes: fileBytes, capacityBytes: fileBytes + freeBytes, byMaxDisk: false }),
    );
    if (observations.every(({ grade }) => grade !== Grade.FAULT))
      observations.push(judgeSync(await withScratchFile(path, (sync) => timeSyncs(systemClock, sync))));
  } catch (error) {
    observations.push(faultOf("disk", error, "Check the directory, and the disk that it is on."));
  }
  return observations;
}

async function examineDatabase(url: DatabaseUrl): Promise<Observation[]> {
  const { Connection } = await import("../../store/postgres/connection.js");
  try {
    const connection = await Connection.open(url, "doctor");
    const [[fsync] = []] = await connection
      .ask<[string]>({ text: "SHOW fsync" })
      .finally(() => connection.close());
    const answers = fine(
      "disk",
      `The database ${url.name} answers. Its room and its speed are checked while the node runs.`,
    );
    if (fsync === "on") return [answers];
    return [
      answers,
      warning(
        "sync",
        "The database does not sync, so a power cut can lose messages.",
        "Set fsync = on in postgresql.conf.",
      ),
    ];
  } catch (error) {
    return [faultOf("disk", error, "Check the database's server, and its URL in the topology.")];
  }
}

/** Each is opened for an instant, since nothing else tells whether this user could. */
async function examinePorts({
  settings,
  isAlive,
}: Patient): Promise<{ observations: Observation[]; isTaken: boolean }> {
  if (isAlive) return { observations: [], isTaken: true };
  let isTaken = false;
  const observations: Observation[] = [];
  for (const setting of ["listen", "http"] as const) {
    if (settings[setting].length === 0) continue;
    const tryPort = async (endpoint: Endpoint): Promise<Endpoint> => {
      const server = createServer((socket) => socket.destroy());
      server.once(
        "error",
        ({ code }: NodeJS.ErrnoException) => (isTaken ||= setting === "listen" && code === "EADDRINUSE"),
      );
      return openPort(server, endpoint, setting).finally(() => server.close());
    };
    try {
      const free = spokenEndpoint(await listenOnFirst(settings[setting], tryPort));
      observations.push(fine("port", `It can listen${setting === "http" ? " for HTTP" : ""} on ${free}.`));
    } catch (error) {
      const { text, remedy } = faultOf("port", error, `Check "${setting}" in the topology.`);
      observations.push(
        fault("port", text, text.includes("in use") ? `${remedy} "ss -ltnp" names the program.` : remedy),
      );
    }
  }
  return { observations, isTaken };
}

function faultOf(check: Check, error: unknown, otherwise: string): Observation {
  return fault(check, ...causeAndRemedy(toHopmqError(error).message, otherwise));
}
