import type { DescService } from "@bufbuild/protobuf";
import { Health, HealthCheckResponse_ServingStatus as Status } from "../../gen/grpc/health/v1/health_pb.js";
import type { Cancel } from "../../model/clock.js";
import { HopmqError } from "../../model/errors.js";
import { quote } from "../../model/text.js";
import type { Node } from "../../node/node.js";
import type { Door } from "../../transport/network.js";
import { PUBLIC } from "../rule.js";
import { MAX_HEALTH_WATCHES } from "./limits.js";
import { standardDoor } from "./standard-door.js";

/** All of a node's services stand and fall with its store. */
export function healthDoors(node: Node, services: readonly DescService[]): Door[] {
  const names = new Set(["", ...services.map(({ typeName }) => typeName)]);
  const statusOf = (service: string): Status => {
    if (!names.has(service)) return Status.SERVICE_UNKNOWN;
    return node.ready ? Status.SERVING : Status.NOT_SERVING;
  };

  const check = standardDoor(node, {
    method: Health.method.check,
    rule: PUBLIC,
    serve: (stream) => ({
      request({ service }) {
        const status = statusOf(service);
        if (status === Status.SERVICE_UNKNOWN) {
          const remedy = "Leave service empty to ask about the whole node.";
          throw new HopmqError("NOT_FOUND", `The node has no gRPC service ${quote(service)}. ${remedy}`);
        }
        stream.send({ status });
        stream.close();
      },
    }),
  });

  const watch = standardDoor(node, {
    method: Health.method.watch,
    rule: PUBLIC,
    limit: MAX_HEALTH_WATCHES,
    serve(stream) {
      let leave: Cancel | undefined;
      let told: Status | undefined;
      return {
        request({ service }) {
          const tell = (): void => {
            const status = statusOf(service);
            if (status !== told) stream.send({ status });
            told = status;
          };
          leave = node.watch(tell);
          tell();
        },
        closed: () => leave?.(),
      };
    },
  });

  return [check, watch];
}
