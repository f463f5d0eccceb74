import type { Hello } from "../gen/hopmq/v1/link_pb.js";
import { demand, HopmqError, toHopmqError } from "../model/errors.js";
import { describeIdentity } from "../model/identity.js";
import type { Identity } from "../model/identity.js";
import { isName } from "../model/names.js";
import { isToken } from "../model/random.js";
import { formatDuration } from "../model/units.js";
import { readFailure, writeFailure } from "../model/wire.js";
import { type Change, readChange, writeChange } from "../routing/directory/binding-set.js";
import type { Neighbour } from "../topology/topology.js";
import { sayGoodbye } from "./frames.js";
import type { FrameStream } from "./frames.js";
import type { LinkHost } from "./host.js";
import type { Snapshot } from "./directory/records.js";
import type { VersionStamp } from "./versions.js";

/** The newest version of link.proto that this release speaks, and the oldest. */
const PROTOCOL = 1;
const OLDEST_PROTOCOL = 1;

const MIN_HEARTBEAT_MS = 10;

/** The other end of a session, as it introduced itself. */
export interface Peer {
  readonly neighbour: Neighbour;
  readonly run: string;
  /** The shorter of the two ends' settings. */
  readonly heartbeatMs: number;
  readonly directoryDigest: Uint8Array;
  readonly graphDigest: Uint8Array;
  /** The last change in the keepsake that it has of ours. */
  readonly kept: Change | undefined;
  /** How far its wall clock is ahead of ours. */
  readonly skewMs: number;
  readonly version: VersionStamp;
}

export interface HandshakeListener {
  /** The stream's next listener is to be set before this returns. */
  greeted(peer: Peer): void;
  failed(reason: HopmqError): void;
}

/** Returns the records that the Hello describes. */
export function sayHello(
  { plan, run, scope, directory, versions }: LinkHost,
  stream: FrameStream,
  { name, link }: Neighbour,
): Snapshot {
  const { snapshot } = directory.records;
  const kept = directory.keepsakes.get(name)?.latest;
  const hello = {
    protocol: PROTOCOL,
    oldestProtocol: OLDEST_PROTOCOL,
    network: plan.topology.network,
    node: plan.node,
    run,
    peer: name,
    heartbeatMs: link.heartbeatMs,
    directoryDigest: snapshot.digest,
    graphDigest: directory.canvass.graphDigest,
    kept: kept && writeChange(kept),
    autoRouting: plan.topology.routing === "auto",
    wallMs: BigInt(Math.floor(scope.clock.wall())),
    versions: versions.forHello(name),
  };
  stream.send({ hello });
  return snapshot;
}

/** Waits for the other end's Hello. A dialler names the neighbour that it `expected`. */
export function awaitHello(
  host: LinkHost,
  stream: FrameStream,
  { deadlineMs, expected }: { deadlineMs: number; expected?: string },
  listener: HandshakeListener,
): void {
  const cancel = host.scope.clock.after(deadlineMs, () => {
    const silence = `${stream.remote} did not answer within ${formatDuration(deadlineMs)}.`;
    stream.close(new HopmqError("UNREACHABLE", silence));
  });
  stream.listen({
    message({ hello, goodbye, versions }) {
      const { identity } = stream.party;
      if (versions && expected !== undefined && isOfNode(identity, expected))
        host.versions.refusedBy(expected, versions);
      if (goodbye) return stream.close(readFailure(goodbye));
      let peer: Peer;
      try {
        demand(hello !== undefined, "the first frame is not a Hello");
        checkHello(host, hello, identity, expected);
        const version = host.versions.hear(hello.node, hello.versions);
        const neighbour = host.plan.neighbours.get(hello.node);
        if (!neighbour) return refuseStranger(host, stream, hello.node, version);
        peer = { ...readHello(host, hello, neighbour), version };
      } catch (error) {
        return sayGoodbye(stream, toHopmqError(error));
      }
      cancel();
      listener.greeted(peer);
    },
    closed(reason) {
      cancel();
      listener.failed(reason);
    },
  });
}

/** A refusal is logged at both ends, so it names both and speaks for neither. */
function checkHello(
  { plan }: LinkHost,
  hello: Hello,
  identity: Identity | undefined,
  expected: string | undefined,
): void {
  const { network, node, peer, run, protocol, oldestProtocol } = hello;
  demand([network, node, peer].every(isName) && isToken(run), "a Hello does not name a node");
  if (identity && !isOfNode(identity, node)) {
    throw new HopmqError(
      "BAD_CERTIFICATE",
      `A certificate with the wrong name is refused by ${plan.node}: its holder calls itself the node ${node}, ` +
        `but it names ${describeIdentity(identity)}. Give each node its own.`,
    );
  }
  if (protocol < OLDEST_PROTOCOL || oldestProtocol > PROTOCOL) {
    throw refusal(
      `${node} speaks link protocols ${oldestProtocol} to ${protocol}, and ${plan.node} ` +
        `${OLDEST_PROTOCOL} to ${PROTOCOL}. Upgrade the older one.`,
    );
  }
  if (network !== plan.topology.network) {
    throw refusal(
      `${node} is in network ${network}, but ${plan.node} is in network ${plan.topology.network}. ` +
        "Check the link's address, and that both have the same topology.",
    );
  }
  if (peer !== plan.node)
    throw refusal(`${node} dialled ${peer}, but reached ${plan.node}. Check the address.`);
  demand(node === (expected ?? node), `${node} answered in place of ${expected}`);
  const { routing } = plan.topology;
  if (hello.autoRouting !== (routing === "auto")) {
    const [auto, fixed] = hello.autoRouting ? [node, plan.node] : [plan.node, node];
    throw refusal(`${auto} has "routing: auto", but ${fixed} has static routing. Give both the same.`);
  }
}

/** Without TLS, a node is who it says it is. */
function isOfNode(identity: Identity | undefined, node: string): boolean {
  return identity === undefined || (identity.kind === "node" && identity.name === node);
}

/** One of the two may have missed an applied version, so the refusal says which this node has. */
function refuseStranger(
  { plan, versions }: LinkHost,
  stream: FrameStream,
  node: string,
  theirs: VersionStamp,
): void {
  const isAuto = plan.topology.routing === "auto";
  const remedy = isAuto ? "Put the link in the files of both." : "Give both the same topology.";
  const reason = refusal(`The topology of ${plan.node} has no link with ${node}. ${remedy}`);
  stream.send({ goodbye: writeFailure(reason), versions: versions.forRefusal(node, theirs) });
  stream.close(reason);
}

function readHello({ scope }: LinkHost, hello: Hello, neighbour: Neighbour): Omit<Peer, "version"> {
  const heartbeatMs = Math.min(neighbour.link.heartbeatMs, hello.heartbeatMs || Infinity);
  const { run, directoryDigest, graphDigest } = hello;
  const directory = { directoryDigest, graphDigest, kept: hello.kept && readChange(hello.kept) };
  const skewMs = hello.wallMs === undefined ? 0 : Math.round(Number(hello.wallMs) - scope.clock.wall());
  return { neighbour, run, heartbeatMs: Math.max(heartbeatMs, MIN_HEARTBEAT_MS), skewMs, ...directory };
}

function refusal(message: string): HopmqError {
  return new HopmqError("REFUSED", message);
}
