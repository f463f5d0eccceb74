import { checkOptions } from "../client/arguments.js";
import type { Client, RequestOptions, SendOptions, Sent } from "../client/index.js";
import { checkAddress, checkFunctions } from "./checks.js";
import { readReply } from "./envelope.js";
import type { Reader } from "./envelope.js";

/** Converts between the application's own objects and messages. */
export interface Mapper<Value, Reply> {
  /** Makes the body of a message. Default: the value itself. */
  readonly write?: (value: Value) => unknown;
  /** Default: JSON, or else text. */
  readonly read?: Reader<Reply>;
}

/** One address, in the application's own types. */
export interface Gateway<Value, Reply> {
  send(value: Value, options?: SendOptions): Promise<Sent>;
  request(value: Value, options?: RequestOptions): Promise<Reply>;
}

export function gateway<Value, Reply = unknown>(
  mq: Client,
  address: string,
  mapper: Mapper<Value, Reply> = {},
): Gateway<Value, Reply> {
  checkAddress(address);
  checkOptions(mapper, ["write", "read"], "gateway");
  const { write = (value) => value, read = readReply as Reader<Reply> } = mapper;
  checkFunctions("gateway", { write, read });
  return {
    send: async (value, options) => mq.send(address, write(value), options),
    request: async (value, options) => read(await mq.request(address, write(value), options)),
  };
}
