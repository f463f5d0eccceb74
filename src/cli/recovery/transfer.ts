import type {
  DescMessage,
  DescMethodBiDiStreaming,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import { Deferred } from "../../client/deferred.js";
import { HEARTBEAT_MS, Line } from "../../client/line.js";
import type { Nodes } from "../../client/line.js";
import type { Failure } from "../../gen/hopmq/v1/bundle_pb.js";
import { RecoveryService } from "../../gen/hopmq/v1/recovery_pb.js";
import type { FileHead, OpenTakeFile, Section, TakenFile } from "../../gen/hopmq/v1/recovery_pb.js";
import { demand, HopmqError, toErrorCode } from "../../model/errors.js";
import { Mailbox } from "../../model/mailbox.js";
import { plural } from "../../model/text.js";
import { SECTIONS_IN_FLIGHT } from "../../recovery/limits.js";
import { Credit } from "../../transport/credit.js";

/** recovery.proto describes these in TakenFile. */
export interface Handed {
  readonly head: FileHead;
  readonly taken: number;
  readonly known: number;
  readonly left: number;
  readonly reason: Failure | undefined;
  /** Empty unless one was asked for, and the file calls for one. */
  readonly receipt: readonly Section[];
}

/** Reads a backup from a node or, given a `peer`, a copy of that transmit queue. */
export async function* fetchFile(nodes: Nodes, peer = ""): AsyncGenerator<Section> {
  const mailbox = new Mailbox<Section>();
  const line = callOnce(nodes, RecoveryService.method.makeFile, {
    opening: { open: { peer, heartbeatMs: HEARTBEAT_MS }, credit: SECTIONS_IN_FLIGHT },
    response({ section, done }) {
      if (section) mailbox.put(section);
      if (done) mailbox.close();
    },
    lost: (reason) => mailbox.close(reason),
  });
  try {
    for await (const section of mailbox) {
      yield section;
      line.send({ credit: 1 });
    }
  } finally {
    line.stop();
  }
}

/** Gives a file to a node. Whatever breaks that off, it is safe to do it again. */
export async function handFile(
  nodes: Nodes,
  sections: AsyncIterable<Section> | Iterable<Section>,
  open: Partial<Pick<OpenTakeFile, "salvaged" | "again" | "receipt">> = {},
): Promise<Handed> {
  const credit = new Credit(SECTIONS_IN_FLIGHT);
  const result = new Deferred<TakenFile>();
  const receipt: Section[] = [];
  const line = callOnce(nodes, RecoveryService.method.takeFile, {
    opening: { open: { ...open, heartbeatMs: HEARTBEAT_MS } },
    response(response) {
      credit.grant(response.credit);
      if (response.receipt) receipt.push(response.receipt);
      if (response.result) result.resolve(response.result);
    },
    lost(reason) {
      credit.end(reason);
      result.reject(reason);
    },
  });
  try {
    for await (const section of sections) {
      await credit.spend();
      line.send({ section });
    }
    line.send({ done: true });
    const { head, taken, known, left, reason } = await result.promise;
    demand(head !== undefined, "a result lacks the head of its file");
    return { head, taken: Number(taken), known: Number(known), left: Number(left), reason, receipt };
  } finally {
    line.stop();
  }
}

export function demandAllTaken({ left, reason }: Handed): void {
  if (!reason) return;
  const remedy = "Run this again once that has changed: nothing arrives twice.";
  throw new HopmqError(
    toErrorCode(reason.code),
    `${plural(left, "message")} could not be taken. ${reason.message} ${remedy}`,
  );
}

/** Each address is tried once, and a stream that has opened is not opened again. */
function callOnce<Request extends DescMessage, Response extends DescMessage>(
  nodes: Nodes,
  method: DescMethodBiDiStreaming<Request, Response>,
  listener: {
    readonly opening: MessageInitShape<Request>;
    response(response: MessageShape<Response>): void;
    lost(reason: HopmqError): void;
  },
): Line<Request, Response> {
  let untried = nodes.endpoints.length;
  const line = new Line(nodes, method, {
    opening: () => listener.opening,
    opened: () => (untried = 0),
    response: (response) => listener.response(response),
    lost(reason, final) {
      if (!final && --untried > 0) return;
      line.stop();
      listener.lost(reason);
    },
  });
  line.start();
  return line;
}
