import type { DescMethod, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { openClient } from "../../src/client/client.js";
import type { HopmqError } from "../../src/model/errors.js";
import type { Standing } from "../../src/testing/memory-network.js";
import { Stream } from "../../src/transport/stream.js";
import type { Story } from "../scenarios/story.js";

export const DENIED = { code: "ACCESS_DENIED" };

/** The holder of a client's certificate, on another machine. */
export function client(name: string): Standing {
  return { identity: { kind: "client", name } };
}

export function node(name: string): Standing {
  return { identity: { kind: "node", name } };
}

export function connect(net: Story, host: string, standing: Standing, name?: string) {
  const world = { network: net.network.host("callers/", standing), clock: net.clock, random: net.random };
  return openClient(world, [net.site(host).endpoint], { timeout: Infinity, name });
}

/** A call with no library behind it. */
export function dial<Method extends DescMethod>(
  net: Story,
  host: string,
  standing: Standing,
  method: Method,
) {
  const pipe = net.network.host("callers/", standing).dial(net.site(host).endpoint, method);
  const stream = new Stream<Method["output"], Method["input"]>(pipe, method.output, method.input);
  const call = {
    stream,
    heard: [] as MessageShape<Method["output"]>[],
    ended: undefined as HopmqError | undefined,
  };
  stream.listen({
    message: (frame) => void call.heard.push(frame),
    closed: (reason) => (call.ended = reason),
  });
  return call;
}

/** Resolves with the first answer to one request, and ends the call. */
export async function ask<Method extends DescMethod>(
  net: Story,
  host: string,
  standing: Standing,
  method: Method,
  request: MessageInitShape<Method["input"]>,
  isAnswer: (frame: MessageShape<Method["output"]>) => boolean = () => true,
) {
  const call = dial(net, host, standing, method);
  call.stream.send(request);
  await net.until(() => call.heard.some(isAnswer) || call.ended !== undefined);
  const answer = call.heard.find(isAnswer);
  if (!answer) throw call.ended;
  call.stream.close();
  return answer;
}
