import type {
  DescMessage,
  DescMethodBiDiStreaming,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import type { Caller } from "../access/caller.js";
import { HopmqError, toHopmqError } from "../model/errors.js";
import { MIN_CLIENT_HEARTBEAT_MS } from "../model/limits.js";
import { withCommas } from "../model/text.js";
import type { Node } from "../node/node.js";
import type { Run } from "../node/run.js";
import { Heartbeat } from "../transport/heartbeat.js";
import { holdPipe } from "../transport/hold-pipe.js";
import type { Door, Pipe } from "../transport/network.js";
import { Stream } from "../transport/stream.js";
import { letIn } from "./rule.js";
import type { Rule } from "./rule.js";

/** The node's end of a client's stream. */
export interface ClientStream<Out extends DescMessage> {
  readonly open: boolean;
  readonly caller: Caller;
  send(response: MessageInitShape<Out>, written?: () => void): void;
  close(reason?: HopmqError): void;
}

/** What serves one stream, from its first request on. */
export interface Service<In extends DescMessage> {
  /** What the client asked for. 0 means no heartbeats. */
  readonly heartbeatMs: number;
  request(request: MessageShape<In>): void;
  closed(): void;
}

export interface ClientDoorSettings<In extends DescMessage, Out extends DescMessage> {
  readonly method: DescMethodBiDiStreaming<In, Out>;
  /** For the first request. */
  readonly rule: Rule<MessageShape<In>>;
  /** How many streams may be open at once, and what they are called. */
  readonly limit: readonly [count: number, noun: string];
  /** Reads the opening part of the first request, which then goes to the service like the rest. */
  readonly serve: (run: Run, stream: ClientStream<Out>, first: MessageShape<In>) => Service<In>;
}

/** What the streams of clients have in common: a rule, a limit, heartbeats, and an end with the node's run. */
export function clientDoor<In extends DescMessage, Out extends DescMessage>(
  node: Node,
  { method, rule, limit: [limit, noun], serve }: ClientDoorSettings<In, Out>,
): Door {
  const counts = new WeakMap<Run, number>();
  const count = (run: Run, by: number): void => void counts.set(run, (counts.get(run) ?? 0) + by);

  const accept = (pipe: Pipe, run: Run): void => {
    const stream = new Stream(pipe, method.input, method.output, run.scope);
    let service: Service<In> | undefined;
    let heartbeat: Heartbeat | undefined;
    const begin = (first: MessageShape<In>): Service<In> => {
      const client: ClientStream<Out> = {
        caller: letIn(run, pipe, rule, first),
        get open() {
          return stream.open;
        },
        send(response, written) {
          heartbeat?.sent();
          stream.send(response, written);
        },
        close: (reason) => stream.close(reason),
      };
      if (counts.get(run) === limit) {
        const full = `${run.plan.node} has ${withCommas(limit)} ${noun}, and takes no more`;
        throw new HopmqError("LIMIT_REACHED", `${full}. Close some, or share one among several tasks.`);
      }
      const begun = serve(run, client, first);
      count(run, +1);
      if (begun.heartbeatMs === 0) return begun;
      heartbeat = new Heartbeat(run.scope.clock, Math.max(begun.heartbeatMs, MIN_CLIENT_HEARTBEAT_MS), {
        beat: () => client.send({} as MessageInitShape<Out>),
        silent: () => stream.close(new HopmqError("UNREACHABLE", "The client fell silent.")),
      });
      return begun;
    };
    stream.listen({
      message(request) {
        service ??= begin(request);
        heartbeat?.heard();
        service.request(request);
      },
      closed() {
        heartbeat?.stop();
        service?.closed();
        if (service) count(run, -1);
      },
    });
  };
  return runDoor(node, method, accept);
}

/** A door that hands each call to the node's run, or says why there is none. */
export function runDoor(node: Node, method: Door["method"], accept: (pipe: Pipe, run: Run) => void): Door {
  const admit = (pipe: Pipe): void => {
    if (node.interlude) return holdPipe(pipe, node.interlude, admit);
    try {
      accept(pipe, node.run);
    } catch (error) {
      pipe.end(toHopmqError(error));
    }
  };
  return { method, accept: admit };
}
