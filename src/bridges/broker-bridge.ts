import type { Message } from "../client/index.js";
import { formatAddress, parseQueueAddress, parseQueueReference } from "../model/address.js";
import { HopmqError } from "../model/errors.js";
import { MAX_INLINE_BYTES } from "../model/limits.js";
import { parseName } from "../model/names.js";
import { formatSize } from "../model/units.js";
import type { Bridge } from "./bridge.js";
import type { Connection, Context } from "./connection.js";
import type { Taker } from "./inflow.js";
import { DEFAULT_BRIDGE_WINDOW } from "./limits.js";
import { Mapping } from "./mapping.js";
import type { Departure, MappingOptions } from "./mapping.js";
import type { Outcome, Outlet } from "./outflow.js";
import type { Remote } from "./remote.js";

export interface BrokerOptions extends MappingOptions {
  /** What to take at the broker. */
  readonly in?: readonly string[] | undefined;
  /** Queues of the node. */
  readonly out?: readonly string[] | undefined;
  readonly refused?: string | undefined;
  readonly window?: number | undefined;
}

export interface Publisher extends Connection {
  readonly window: number;
  /** As `Outlet.deliver`, but it may also throw. */
  publish(message: Message, departure: Departure): Promise<Outcome>;
}

/** All that differs from one kind of broker to another. */
export interface Protocol {
  /** What stands between the words of a topic. */
  readonly separator: string;
  /** Throws for a topic that nothing can be published to. */
  checkTopic(topic: string): void;
  subscribe(taker: Taker, window: number): Promise<Connection>;
  openPublisher(context: Context): Promise<Publisher>;
}

export function brokerBridge(remote: Remote, options: BrokerOptions, protocol: Protocol): Bridge {
  const name = parseName(options.name, "bridge");
  const { window = DEFAULT_BRIDGE_WINDOW, refused = `${name}.refused` } = options;
  const mapping = new Mapping({ ...options, name }, protocol.separator);
  const queues = [...new Set(options.out?.map((queue) => formatAddress(parseQueueReference(queue))))];
  if (options.out) protocol.checkTopic(mapping.sampleTopic);

  const openOutlet = async (context: Context): Promise<Outlet> => {
    const publisher = await protocol.openPublisher(context);
    const deliver = async (message: Message, queue: string): Promise<Outcome> => {
      const departure = mapping.outward(message, queue);
      if (departure === undefined) return "echo";
      if (message.large) throw tooLarge(message);
      protocol.checkTopic(departure.topic);
      return publisher.publish(message, departure);
    };
    return { ...publisher, hangsUp: true, deliver };
  };

  return {
    inward: options.in && {
      mapping,
      window,
      refused: formatAddress(parseQueueAddress(refused)),
      source: {
        purpose: `${remote.name} to take messages`,
        dial: (taker) => protocol.subscribe(taker, window),
      },
    },
    outward: options.out && {
      queues,
      window,
      outlet: (context) => ({ purpose: `${remote.name} to publish`, dial: () => openOutlet(context) }),
    },
  };
}

function tooLarge({ size }: Message): HopmqError {
  const limit = formatSize(MAX_INLINE_BYTES);
  return new HopmqError(
    "TOO_LARGE",
    `Its body is ${formatSize(size)}, and a broker is sent at most ${limit}.`,
  );
}
