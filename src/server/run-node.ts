import { LinkService } from "../gen/hopmq/v1/link_pb.js";
import { toHopmqError } from "../model/errors.js";
import type { Log } from "../model/log.js";
import { TopologyKeeper } from "../node/changing/topology-keeper.js";
import type { Reloaded, TopologySource } from "../node/changing/topology-keeper.js";
import { Node } from "../node/node.js";
import { openStore } from "../node/open-store.js";
import type { Surroundings } from "../node/run.js";
import type { Keyring } from "../recovery/signatures.js";
import { planOf } from "../routing/plan.js";
import type { NodeSettings, Topology } from "../topology/topology.js";
import { adminDoorOf } from "./admin-door.js";
import { adminDoors } from "./admin-doors.js";
import { answerErrand } from "./answer-errand.js";
import { cleaningDoors } from "./cleaning-doors.js";
import { runDoor } from "./client-stream.js";
import { confirmationDoors } from "./confirmation-doors.js";
import { directoryDoors } from "./directory-doors.js";
import { doctorDoors } from "./doctor/doors.js";
import { downloadDoor } from "./download-door.js";
import { errandDoors } from "./errand-doors.js";
import { fileDoors } from "./file-doors.js";
import { importDoor } from "./import-door.js";
import { Listeners } from "./listeners.js";
import type { ListeningWorld } from "./listeners.js";
import { locateDoors } from "./locate-doors.js";
import { receiveDoor } from "./receive-door.js";
import { scheduleDoors } from "./schedule-doors.js";
import { sendDoor } from "./send-door.js";
import { simpleDoors } from "./simple/doors.js";
import { Gateway } from "./simple/gateway.js";
import { standardDoors } from "./standard/doors.js";
import { topologyDoors } from "./topology-doors.js";
import type { Reload } from "./topology-doors.js";
import { statusDoors } from "./status/doors.js";
import { traceDoor } from "./trace-door.js";
import { transactionDoors } from "./transaction-doors.js";
import { uploadDoor } from "./upload-door.js";

export interface RunningNode {
  readonly name: string;
  /** Where it listens, as HOST:PORT. */
  readonly address: string;
  /** The URL of its HTTP API and console, if the topology gives it `http`. */
  readonly http: string | undefined;
  /**
   * Reads the topology file and the certificates again, as SIGHUP does. It resolves once the change has been accepted,
   * which takes effect as soon as consumers have finished what they hold. If it rejects, nothing has changed.
   */
  reload(): Promise<void>;
  /** Answers what has come in, closes the store and frees the port. */
  stop(): Promise<void>;
}

interface World extends Surroundings, ListeningWorld {
  readonly source: TopologySource;
  readonly keyring?: (Keyring & { refresh(): Promise<void> }) | undefined;
}

/** Puts a node together and starts it, in a world of the caller's choosing. `topology` has been placed. */
export async function runNode(topology: Topology, name: string, surroundings: World): Promise<RunningNode> {
  const { disk, log, keyring } = surroundings;
  const plan = planOf(topology, name);
  const opened = await openStore(plan, surroundings, []).catch((error: unknown) => {
    // A full disk is no reason to give up: there may be room in an hour, and nobody there to start it again.
    // Nor is a database that is away, or that the node's other process has.
    const passing = disk.vacated ? ["DISK_FULL", "STORE_FAILED", "STORE_LOCKED"] : ["DISK_FULL"];
    if (!passing.includes(toHopmqError(error).code)) throw error;
    return undefined;
  });
  const listen = (settings: NodeSettings): Promise<void> => listeners.follow(settings);
  const keeper = new TopologyKeeper(
    { ...surroundings, node: name, listen, renew: () => node.renew() },
    topology,
  );
  const reload: Reload = async (options) => {
    if (!options.dryRun) await keyring?.refresh();
    return keeper.reload(options);
  };
  const node: Node = new Node(plan, {
    ...surroundings,
    keeper,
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
    importDoor(adminDoor),
    ...confirmationDoors(adminDoor),
    ...directoryDoors(adminDoor),
    ...doctorDoors(adminDoor, keyring, () => listeners.ports),
    ...errandDoors(adminDoor),
    ...locateDoors(adminDoor),
    ...scheduleDoors(adminDoor),
    ...topologyDoors(adminDoor, keeper, reload),
    ...statusDoors(adminDoor, keyring),
    traceDoor(adminDoor),
    ...transactionDoors(node, adminDoor),
    ...fileDoors(node, keyring),
  ];
  const gateway = new Gateway(node, { ...surroundings, doors });
  doors.push(...simpleDoors(node, gateway));
  doors.push(...standardDoors(node, doors));
  const listeners: Listeners = new Listeners(surroundings, { node, doors, gateway });
  await keeper.prepare(opened?.store).catch(async (error: unknown) => {
    await Promise.all([listeners.close(), opened?.store.close()]);
    throw error;
  });
  node.start(opened);

  const stop = async (): Promise<void> => {
    await gateway.close();
    await node.stop();
    await listeners.close();
    log.info({}, `${name} has stopped.`);
  };
  let stopped: Promise<void> | undefined;
  return {
    name,
    get address() {
      return listeners.address;
    },
    get http() {
      return listeners.http;
    },
    reload: async () => logReload(log, name, await reload({ fromFile: false, dryRun: false })),
    stop: () => (stopped ??= stop()),
  };
}

/** A change is logged when it takes effect. */
function logReload(log: Log, name: string, { topology, changed, serial }: Reloaded): void {
  const kept =
    serial > 0
      ? `keeps applied version ${serial}, as its file has not changed since`
      : "already runs its file";
  log.info(
    { digest: topology.digest },
    `Read the topology again. ${name} ${changed ? "is changing to it" : kept}.`,
  );
}
