import { LinkService } from "../gen/hopmq/v1/link_pb.js";
import { formatEndpoint } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { toHopmqError } from "../model/errors.js";
import { Node } from "../node/node.js";
import { openStore } from "../node/open-store.js";
import type { Surroundings } from "../node/run.js";
import type { Keyring } from "../recovery/signatures.js";
import { planOf } from "../routing/plan.js";
import type { Topology } from "../topology/topology.js";
import { adminDoorOf } from "./admin-door.js";
import { adminDoors } from "./admin-doors.js";
import { answerErrand } from "./answer-errand.js";
import { cleaningDoors } from "./cleaning-doors.js";
import { runDoor } from "./client-stream.js";
import { confirmationDoors } from "./confirmation-doors.js";
import { directoryDoors } from "./directory-doors.js";
import { downloadDoor } from "./download-door.js";
import { errandDoors } from "./errand-doors.js";
import { fileDoors } from "./file-doors.js";
import type { Host } from "./http/call.js";
import type { HttpListener } from "./http/listen.js";
import { listenOnFirst } from "./listen-on-first.js";
import { receiveDoor } from "./receive-door.js";
import { scheduleDoors } from "./schedule-doors.js";
import { sendDoor } from "./send-door.js";
import { simpleDoors } from "./simple/doors.js";
import { Gateway } from "./simple/gateway.js";
import { transactionDoors } from "./transaction-doors.js";
import { uploadDoor } from "./upload-door.js";

export interface RunningNode {
  readonly name: string;
  /** Where it listens, as HOST:PORT. */
  readonly address: string;
  /** The URL of its HTTP API and console, if the topology gives it `http`. */
  readonly http: string | undefined;
  /** Answers what has come in, closes the store and frees the port. */
  stop(): Promise<void>;
}

interface World extends Surroundings {
  readonly keyring?: Keyring | undefined;
  /** A simulated world has no HTTP. */
  readonly listenHttp?: (endpoint: Endpoint, host: Host) => Promise<HttpListener>;
}

/** Puts a node together and starts it, in a world of the caller's choosing. */
export async function runNode(topology: Topology, name: string, surroundings: World): Promise<RunningNode> {
  const { network, disk, log, listenHttp } = surroundings;
  const plan = planOf(topology, name);
  const opened = await openStore(plan, surroundings, []).catch((error: unknown) => {
    // A full disk is no reason to give up: there may be room in an hour, and nobody there to start it again.
    // Nor is a database that is away, or that the node's other process has.
    const passing = disk.vacated ? ["DISK_FULL", "STORE_FAILED", "STORE_LOCKED"] : ["DISK_FULL"];
    if (!passing.includes(toHopmqError(error).code)) throw error;
    return undefined;
  });
  const node: Node = new Node(plan, {
    ...surroundings,
    serveErrand: (from, errand) => answerErrand(adminDoor, node.run.plan, from, errand),
  });
  const linkDoor = runDoor(node, LinkService.method.session, (pipe, run) => run.links.accept(pipe));
  const adminDoor = adminDoorOf(node);
  const doors = [
    linkDoor,
    sendDoor(node),
    receiveDoor(node),
    uploadDoor(node),
    downloadDoor(node),
    ...adminDoors(adminDoor),
    ...cleaningDoors(adminDoor),
    ...confirmationDoors(adminDoor),
    ...directoryDoors(adminDoor),
    ...errandDoors(adminDoor),
    ...scheduleDoors(adminDoor),
    ...transactionDoors(node, adminDoor),
    ...fileDoors(node, surroundings.keyring),
  ];
  const gateway = new Gateway(node, { ...surroundings, doors });
  doors.push(...simpleDoors(node, gateway));
  const { listen, http } = plan.settings;
  const listener = await listenOnFirst(listen, (at) => network.listen(at, doors)).catch(
    async (error: unknown) => {
      await opened?.store.close();
      throw error;
    },
  );
  const web =
    listenHttp && http.length > 0
      ? await listenOnFirst(http, (at) => listenHttp(at, { node, doors, gateway })).catch(
          async (error: unknown) => {
            await Promise.all([listener.close(), opened?.store.close()]);
            throw error;
          },
        )
      : undefined;
  const address = formatEndpoint(listener.endpoint);
  log.info({ address, data: disk.name }, `${name} is listening on ${address}.`);
  if (web) log.info({ http: web.url }, `${name} serves HTTP at ${web.url}.`);
  node.start(opened);

  const stop = async (): Promise<void> => {
    await gateway.close();
    await node.stop();
    await Promise.all([listener.close(), web?.close()]);
    log.info({}, `${name} has stopped.`);
  };
  let stopped: Promise<void> | undefined;
  return { name, address, http: web?.url, stop: () => (stopped ??= stop()) };
}
