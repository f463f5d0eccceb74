import { create } from "@bufbuild/protobuf";
import { needsToSend } from "../access/need.js";
import { PropertiesSchema } from "../gen/hopmq/v1/bundle_pb.js";
import { TraceService } from "../gen/hopmq/v1/trace_pb.js";
import { parseAddress } from "../model/address.js";
import { checkProperties } from "../model/block.js";
import { HopmqError } from "../model/errors.js";
import { MAX_PRIORITY } from "../model/limits.js";
import { writeSighting } from "../model/probe.js";
import { writeFailure } from "../model/wire.js";
import { notInNetwork } from "../routing/plan.js";
import type { Door } from "../transport/network.js";
import type { AdminDoor } from "./admin-door.js";
import { checkWait } from "./check-wait.js";
import { LOOK } from "./rule.js";
import { MAX_STATUS_WAIT_MS, MAX_TRAILS } from "./status/limits.js";

const DEFAULT_WAIT_MS = 5000;

export function traceDoor(door: AdminDoor): Door {
  return door(TraceService.method.trace, LOOK, async ({ plan, tracer }, request) => {
    const { body, properties = create(PropertiesSchema) } = request;
    const address = parseAddress(request.address);
    const waitMs = checkWait(request.waitMs || DEFAULT_WAIT_MS, MAX_STATUS_WAIT_MS);
    if ((request.priority ?? 0) > MAX_PRIORITY)
      throw new HopmqError("BAD_ARGUMENT", `A priority is 0 to ${MAX_PRIORITY}.`);
    checkProperties(properties);
    const { legs, priority } = await tracer.resolve(
      address,
      { bodies: [body], properties: [properties] },
      request.priority,
    );
    const unknown = legs.find(({ node }) => !plan.network.nodes.has(node));
    if (unknown) throw notInNetwork(plan, unknown.node);
    // The way is still worth showing if no message may take it.
    const [refusal] = needsToSend(address, plan.node).flatMap(
      (need) => plan.policy.refusalBeyond(plan.node, need) ?? [],
    );
    const followed = legs
      .toSorted((a, b) => Number(a.node > b.node) - Number(a.node < b.node))
      .slice(0, MAX_TRAILS);
    const trails = await Promise.all(followed.map((leg) => tracer.trace(leg, priority, waitMs)));
    return {
      trails: trails.map(({ destination, stations, failure: obstacle }) => {
        const failure = refusal ?? obstacle;
        return {
          destination,
          stations: stations.map(({ node, roundTripMs, sighting }) => ({
            node,
            roundTripUs: Math.round(1000 * roundTripMs),
            sighting: writeSighting(sighting),
          })),
          failure: failure && writeFailure(failure),
        };
      }),
      trailsLeftOut: legs.length - followed.length,
    };
  });
}
