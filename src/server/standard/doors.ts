import { Health } from "../../gen/grpc/health/v1/health_pb.js";
import type { Node } from "../../node/node.js";
import type { Door } from "../../transport/network.js";
import { healthDoors } from "./health.js";
import { reflectionDoors, REFLECTIONS } from "./reflection.js";

/** gRPC's own health and reflection, which tell of the services of the `others` and of themselves. */
export function standardDoors(node: Node, others: readonly Door[]): Door[] {
  const services = [...new Set(others.map(({ method }) => method.parent)), Health, ...REFLECTIONS];
  return [...healthDoors(node, services), ...reflectionDoors(node, services)];
}
