import { checkLifetime } from "../client/arguments.js";
import type { Message } from "../client/index.js";
import { checkAddress, checkAddresses, checkFunctions } from "./checks.js";
import { addressed, envelopeOf } from "./envelope.js";
import { stateful } from "./step.js";
import type { Given, Key, Step } from "./step.js";

/** The body of a message of the type "hopmq.route", which tells a dynamic router where one key goes. */
export interface Route {
  readonly key: Key;
  /** An empty list takes the route away. */
  readonly to: string | readonly string[];
  /** It lapses after this long, unless it is sent again. Default "30d". */
  readonly timeout?: string | number;
}

const ROUTE = "hopmq.route";

/** Sends each message where the latest `Route` for its key says. What has no route goes on. */
export function dynamicRouter<Body>(key: Given<Body, Key>): Step<Body, Body> {
  checkFunctions("dynamicRouter", { "the key": key });
  return stateful<Body, Body, string[]>({
    hear(message, read) {
      if (message.type === ROUTE) {
        const { key, to, timeoutMs } = envelopeOf(message, readRoute).body;
        return { key, apply: () => ({ state: to.length > 0 ? to : undefined, timeoutMs }) };
      }
      const envelope = read();
      return {
        key: key(envelope.body, envelope),
        apply: (state) =>
          state ? { state, send: state.map((to) => addressed(to, envelope)) } : { state, pass: [envelope] },
      };
    },
    timeOut: () => ({ state: undefined }),
  });
}

function readRoute(message: Message): { key: Key; to: string[]; timeoutMs: number } {
  const { key, to, timeout = "30d" } = message.json<Route>();
  return { key, to: checkAddresses(to).map(checkAddress), timeoutMs: checkLifetime(timeout, "timeout") };
}
