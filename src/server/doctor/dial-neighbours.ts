import { DoctorService, Grade } from "../../gen/hopmq/v1/doctor_pb.js";
import { systemClock as clock } from "../../model/clock.js";
import type { Endpoint } from "../../model/endpoint.js";
import { toHopmqError } from "../../model/errors.js";
import { someOf } from "../../model/text.js";
import type { Neighbour, Topology } from "../../topology/topology.js";
import { clientNetwork } from "../../transport/grpc-network.js";
import type { Credentials } from "../../transport/tls/credentials.js";
import { call } from "../../transport/unary.js";
import { NO_NEIGHBOURS, outOfReach, remedyForSilence } from "./judge-links.js";
import { EXAMINATION_MS, MAX_NEIGHBOURS_EXAMINED } from "./limits.js";
import { readClock } from "./measure.js";
import type { ClockReading } from "./measure.js";
import { causeAndRemedy, fine, untested } from "./observation.js";
import type { Observation } from "./observation.js";
import { spokenDuration, spokenEndpoint } from "./spoken.js";

interface Attempt {
  readonly observation: Observation;
  readonly reading?: ClockReading;
}

/** Dials whom a stopped node would, with its certificate. It opens no link, so none is disturbed. */
export async function dialNeighbours(
  topology: Topology,
  all: readonly Neighbour[],
  credentials: Credentials | undefined,
): Promise<{ neighbours: Observation[]; readings: ClockReading[] }> {
  if (all.length === 0) return { neighbours: [NO_NEIGHBOURS], readings: [] };
  const dialled = all.filter(({ dial }) => dial);
  const tried = topology.tls && !credentials ? [] : dialled.slice(0, MAX_NEIGHBOURS_EXAMINED);
  const attempts = await Promise.all(
    tried.map(async (neighbour) => {
      const each = await Promise.all(
        (neighbour.dial ?? []).map((at) => attempt(topology, neighbour, at, credentials)),
      );
      // One address that works is enough. The other may be a standby's.
      return each.find(({ observation }) => observation.grade === Grade.FINE) ?? each;
    }),
  ).then((lists) => lists.flat());
  const notTried = (some: readonly Neighbour[], why: string): Observation[] =>
    some.length === 0
      ? []
      : [untested("neighbour", `The way to ${someOf(some.map(({ name }) => name))} was not tried: ${why}.`)];
  return {
    neighbours: [
      ...attempts.map(({ observation }) => observation),
      ...notTried(
        dialled.slice(tried.length),
        tried.length > 0 ? "there are too many" : "that takes a certificate",
      ),
      ...notTried(
        all.filter(({ dial }) => !dial),
        "it is the other end that dials",
      ),
    ],
    readings: attempts.flatMap(({ reading }) => reading ?? []),
  };
}

async function attempt(
  topology: Topology,
  neighbour: Neighbour,
  endpoint: Endpoint,
  credentials: Credentials | undefined,
): Promise<Attempt> {
  const { name } = neighbour;
  const network = clientNetwork(credentials && { credentials, nodes: [name] });
  const where = spokenEndpoint(endpoint);
  const askedAt = clock.now();
  try {
    const answer = await call(
      { network, clock, endpoint, timeoutMs: EXAMINATION_MS },
      DoctorService.method.introduce,
      {},
    );
    if (answer.node === name && answer.network === topology.network)
      return {
        observation: fine("neighbour", `${name} answers on ${where}.`),
        reading: readClock(clock, askedAt, answer),
      };
    const text = `On ${where} it is ${answer.node} of network ${answer.network} that answers, and not ${name} of ${topology.network}.`;
    return { observation: outOfReach(neighbour, text, `Correct the address of ${name} in the topology.`) };
  } catch (thrown) {
    const { code, message } = toHopmqError(thrown);
    const forSilence = remedyForSilence({ ...neighbour, dial: [endpoint] });
    // A timer may fire a moment early.
    if (clock.now() - askedAt > 0.99 * EXAMINATION_MS) {
      const text = `${name} did not answer within ${spokenDuration(EXAMINATION_MS)}.`;
      return { observation: outOfReach(neighbour, text, forSilence) };
    }
    if (code === "ACCESS_DENIED") {
      const text = `${name} answers, but does not take this node for a neighbour.`;
      return { observation: outOfReach(neighbour, text, "Give both the same topology.") };
    }
    return {
      observation: outOfReach(
        neighbour,
        ...causeAndRemedy(`No link can be made to ${name}. ${message}`, forSilence),
      ),
    };
  }
}
