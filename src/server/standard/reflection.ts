import { toBinary } from "@bufbuild/protobuf";
import type { DescFile, DescService, MessageInitShape } from "@bufbuild/protobuf";
import { FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt";
import { status } from "@grpc/grpc-js";
import { ServerReflection } from "../../gen/grpc/reflection/v1/reflection_pb.js";
import type {
  ServerReflectionRequest,
  ServerReflectionResponseSchema,
} from "../../gen/grpc/reflection/v1/reflection_pb.js";
import { ServerReflection as AlphaReflection } from "../../gen/grpc/reflection/v1alpha/reflection_pb.js";
import { HopmqError } from "../../model/errors.js";
import { quote } from "../../model/text.js";
import { formatSize } from "../../model/units.js";
import type { Node } from "../../node/node.js";
import type { Door } from "../../transport/network.js";
import { PUBLIC } from "../rule.js";
import { Catalogue, withImports } from "./catalogue.js";
import { MAX_REFLECTIONS, MAX_UNREAD_REFLECTION_BYTES } from "./limits.js";
import { standardDoor } from "./standard-door.js";

export const REFLECTIONS = [ServerReflection, AlphaReflection];

type Question = ServerReflectionRequest["messageRequest"];
type Answer = MessageInitShape<typeof ServerReflectionResponseSchema>["messageResponse"];

/** They tell nothing of this node or its network: every node of a release gives the same answers. */
export function reflectionDoors(node: Node, services: readonly DescService[]): Door[] {
  let catalogue: Catalogue | undefined;
  return REFLECTIONS.map(({ method }) =>
    standardDoor(node, {
      method: method.serverReflectionInfo,
      rule: PUBLIC,
      limit: MAX_REFLECTIONS,
      serve(stream) {
        const answer = answering(services, (catalogue ??= new Catalogue(services)));
        let unreadBytes = 0;
        return {
          request(request) {
            if (unreadBytes > MAX_UNREAD_REFLECTION_BYTES) throw notRead();
            const messageResponse = answer(request.messageRequest);
            const response = { validHost: request.host, originalRequest: request, messageResponse };
            const bytes: number = stream.send(response, () => (unreadBytes -= bytes));
            unreadBytes += bytes;
          },
        };
      },
    }),
  );
}

/** For one call, which is sent each import once. */
function answering(services: readonly DescService[], catalogue: Catalogue): (question: Question) => Answer {
  const sent = new Set<DescFile>();
  const describe = (file: DescFile | undefined, name: string): Answer => {
    if (!file) return notFound(quote(name));
    const files = withImports(file).filter((each) => each === file || !sent.has(each));
    for (const each of files) sent.add(each);
    const fileDescriptorProto = files.map(({ proto }) => toBinary(FileDescriptorProtoSchema, proto));
    return { case: "fileDescriptorResponse", value: { fileDescriptorProto } };
  };

  return ({ case: kind, value }) => {
    switch (kind) {
      case "listServices": {
        const service = services.map(({ typeName }) => ({ name: typeName }));
        return { case: "listServicesResponse", value: { service } };
      }
      case "fileByFilename":
        return describe(catalogue.named(value), value);
      case "fileContainingSymbol":
        return describe(catalogue.declaring(value), value);
      // No file of ours has an extension.
      case "fileContainingExtension":
        return notFound(`extension of ${quote(value.containingType)}`);
      case "allExtensionNumbersOfType":
        if (!catalogue.declaring(value)) return notFound(quote(value));
        return { case: "allExtensionNumbersResponse", value: { baseTypeName: value } };
      default:
        throw new HopmqError("BAD_ARGUMENT", "The request asks nothing. Set a field such as list_services.");
    }
  };
}

function notFound(what: string): Answer {
  const errorMessage = `The node's services have no ${what}.`;
  return { case: "errorResponse", value: { errorCode: status.NOT_FOUND, errorMessage } };
}

function notRead(): HopmqError {
  const fault = `Over ${formatSize(MAX_UNREAD_REFLECTION_BYTES)} of answers are waiting to be read`;
  return new HopmqError("LIMIT_REACHED", `${fault}. Read them before asking for more.`);
}
