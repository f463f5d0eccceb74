import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Caller } from "../access/caller.js";
import { ADMIN } from "../access/need.js";
import { EXPOSED } from "../access/policy.js";
import { TopologyService } from "../gen/hopmq/v1/topology_pb.js";
import type { GetTopologyResponse, WaitingSchema } from "../gen/hopmq/v1/topology_pb.js";
import { mayPassOnVersions } from "../link/versions.js";
import { toHopmqError } from "../model/errors.js";
import { withoutPassword } from "../model/text.js";
import { writeFailure } from "../model/wire.js";
import type { Reloaded, TopologyKeeper } from "../node/changing/topology-keeper.js";
import { countWaiting } from "../node/changing/waiting.js";
import type { Waiting } from "../node/changing/waiting.js";
import type { Run } from "../node/run.js";
import { pack } from "../topology/pack.js";
import type { Door } from "../transport/network.js";
import type { AdminDoor } from "./admin-door.js";
import { askAt } from "./ask-at.js";
import { administer, LOOK } from "./rule.js";

/** How long a poll waits for a node that is neither known to be away nor answers. */
const POLL_WAIT_MS = 4000;

const DATABASE_URL = /postgres(?:ql)?:\/\/[^\s"]*/gi;

export type Reload = (options: { fromFile: boolean; dryRun: boolean }) => Promise<Reloaded>;

export function topologyDoors(door: AdminDoor, keeper: TopologyKeeper, reload: Reload): Door[] {
  const { method } = TopologyService;
  return [
    door(method.getTopology, LOOK, async (run, { withText, withWaiting }) => {
      const { node, topology } = run.plan;
      const local = [...run.queues].filter(({ kind }) => kind === "local");
      return {
        node,
        digest: topology.digest,
        deflatedText: withText ? pack(topology.text().replace(DATABASE_URL, withoutPassword)) : undefined,
        serial: keeper.stamp.serial,
        unsettled: keeper.isUnsettled,
        setback: keeper.setback,
        queued: BigInt(local.reduce((sum, { depth }) => sum + depth, 0)),
        waiting: withWaiting ? (await countWaiting(run)).map(writeWaiting) : [],
      };
    }),
    door(method.pollTopologies, LOOK, async (run, { withWaiting }, caller) => {
      const answers: GetTopologyResponse[] = [];
      const unanswered: { node: string; failure: ReturnType<typeof writeFailure> }[] = [];
      const ask = (node: string): Promise<unknown> =>
        askAt(door, { run, caller, node, waitMs: POLL_WAIT_MS }, method.getTopology, { withWaiting }).then(
          (answer) => answers.push({ ...answer, node }),
          (error: unknown) => unanswered.push({ node, failure: writeFailure(toHopmqError(error)) }),
        );
      await Promise.all(Array.from(run.plan.network.nodes.keys(), ask));
      return { answers, unanswered };
    }),
    door(
      method.reload,
      administer(({ dryRun }) => !dryRun && "reload the topology"),
      async (run, request) => {
        const waiting = await countWaiting(run);
        const { topology, changed, serial } = await reload(request);
        const isGone = ({ destination }: Waiting): boolean =>
          topology.routing === "static" && !topology.nodes.has(destination);
        const left = waiting.filter(isGone).map(writeWaiting);
        return { node: run.plan.node, digest: topology.digest, changed, serial, left };
      },
    ),
    door(
      method.applyTopology,
      administer(({ dryRun }) => !dryRun && "apply a topology to the network"),
      async (run, request, caller) => {
        demandReach(run, caller);
        return {
          stamp: await keeper.apply(request.deflatedText, `${caller.who} at ${run.plan.node}`, request),
        };
      },
    ),
  ];
}

/** Whoever has a node's key or its machine administers that node, and others only as far as the node itself may. */
function demandReach({ plan }: Run, caller: Caller): void {
  const { node, policy } = plan;
  if (policy.isExposed) throw caller.refuse(`A topology is applied over the links. ${EXPOSED}`);
  if (!mayPassOnVersions(plan, node)) {
    const cause = `${node} is a leaf, so no other node takes a topology from it`;
    throw caller.refuse(`${cause}. Apply it at a node that carries other nodes' messages.`);
  }
  const { identity } = caller.party;
  const refusal =
    identity?.kind === "client" ? undefined : policy.refusalOfNode(identity?.name ?? node, ADMIN);
  if (refusal) throw caller.refuse(`A topology is applied to every node. ${refusal.message}`);
}

function writeWaiting(waiting: Waiting): MessageInitShape<typeof WaitingSchema> {
  return { ...waiting, messages: BigInt(waiting.messages) };
}
