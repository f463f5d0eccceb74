import type { DescMessage, DescMethod, MessageShape } from "@bufbuild/protobuf";
import { HopmqError } from "../../model/errors.js";
import { withCommas } from "../../model/text.js";
import { formatSize } from "../../model/units.js";
import type { Node } from "../../node/node.js";
import type { Door } from "../../transport/network.js";
import { Stream } from "../../transport/stream.js";
import { methodName } from "../../transport/unary.js";
import { letIn, PUBLIC } from "../rule.js";
import type { Rule } from "../rule.js";
import { MAX_STANDARD_REQUEST_BYTES } from "./limits.js";

/** What serves one call, from its first request on. A throw ends the call. */
export interface Answerer<In extends DescMessage> {
  request(request: MessageShape<In>): void;
  closed?(): void;
}

interface Settings<In extends DescMessage, Out extends DescMessage> {
  readonly method: DescMethod & { readonly input: In; readonly output: Out };
  readonly rule: Rule<MessageShape<In>>;
  /** How many calls may stay open. One that is answered at once needs no limit. */
  readonly limit?: number;
  readonly serve: (stream: Stream<In, Out>) => Answerer<In>;
}

/** A door of one of gRPC's own services. Its calls belong to no run, so a standby answers them too. */
export function standardDoor<In extends DescMessage, Out extends DescMessage>(
  node: Node,
  { method, rule, limit = Infinity, serve }: Settings<In, Out>,
): Door {
  let calls = 0;
  return {
    method,
    accept(pipe) {
      const stream = new Stream<In, Out>(pipe, method.input, method.output);
      let answerer: Answerer<In> | undefined;
      const begin = (first: MessageShape<In>): Answerer<In> => {
        if (rule !== PUBLIC) letIn(node.run, pipe, rule, first);
        if (calls === limit) {
          const full = `The node has ${withCommas(limit)} open calls of ${methodName(method)}`;
          throw new HopmqError("LIMIT_REACHED", `${full}. Close some, or try again in a moment.`);
        }
        calls++;
        return serve(stream);
      };
      stream.listen({
        message(request, bytes) {
          if (bytes > MAX_STANDARD_REQUEST_BYTES) {
            const most = `A request of ${methodName(method)} has at most ${formatSize(MAX_STANDARD_REQUEST_BYTES)}`;
            throw new HopmqError("TOO_LARGE", `${most}. Check the name in it.`);
          }
          if (answerer && method.methodKind !== "bidi_streaming")
            throw new HopmqError("PROTOCOL_ERROR", `${methodName(method)} takes one request. Call it again.`);
          answerer ??= begin(request);
          answerer.request(request);
        },
        closed() {
          if (answerer) calls--;
          answerer?.closed?.();
        },
      });
    },
  };
}
