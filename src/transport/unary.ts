import type {
  DescMessage,
  DescMethod,
  DescMethodUnary,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import type { Clock } from "../model/clock.js";
import type { Endpoint } from "../model/endpoint.js";
import { HopmqError, toHopmqError } from "../model/errors.js";
import { formatDuration } from "../model/units.js";
import type { Door, Network, Pipe } from "./network.js";
import { Stream } from "./stream.js";

export interface CallTarget {
  readonly network: Network;
  readonly clock: Clock;
  readonly endpoint: Endpoint;
  readonly timeoutMs: number;
}

/** As in "hopmq.v1.AdminService/ListQueues". */
export function methodName({ parent, name }: DescMethod): string {
  return `${parent.typeName}/${name}`;
}

/** One request and its answer. On the wire that is a stream with one frame each way. */
export function call<In extends DescMessage, Out extends DescMessage>(
  { network, clock, endpoint, timeoutMs }: CallTarget,
  method: DescMethodUnary<In, Out>,
  request: MessageInitShape<In>,
): Promise<MessageShape<Out>> {
  return new Promise((resolve, reject) => {
    const stream = new Stream(network.dial(endpoint, method), method.output, method.input);
    const cancel = clock.after(timeoutMs, () => {
      const silence = `${stream.remote} did not answer within ${formatDuration(timeoutMs)}.`;
      stream.close(
        new HopmqError("UNREACHABLE", `${silence} Check that it is a hopmq node and not overloaded.`),
      );
    });
    stream.listen({
      message(response) {
        resolve(response);
        stream.close();
      },
      closed(reason) {
        cancel();
        reject(reason);
      },
    });
    stream.send(request);
  });
}

/** The door that answers such calls. `gone` is aborted when the call has ended, whoever ended it. */
export function unaryDoor<In extends DescMessage, Out extends DescMessage>(
  method: DescMethodUnary<In, Out>,
  answer: (request: MessageShape<In>, pipe: Pipe, gone: AbortSignal) => Promise<MessageInitShape<Out>>,
): Door {
  return {
    method,
    accept(pipe) {
      const stream = new Stream(pipe, method.input, method.output);
      const respond = async (request: MessageShape<In>): Promise<void> => {
        const gone = new AbortController();
        stream.listen({ message() {}, closed: (reason) => gone.abort(reason) });
        try {
          stream.send(await answer(request, pipe, gone.signal));
          stream.close();
        } catch (error) {
          stream.close(toHopmqError(error));
        }
      };
      stream.listen({ message: (request) => void respond(request), closed() {} });
    },
  };
}
