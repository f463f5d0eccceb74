import { RecoveryService } from "../gen/hopmq/v1/recovery_pb.js";
import type {
  MakeFileRequest,
  MakeFileRequestSchema,
  MakeFileResponseSchema,
  Section,
  TakeFileRequest,
  TakeFileRequestSchema,
  TakeFileResponseSchema,
} from "../gen/hopmq/v1/recovery_pb.js";
import { demand, HopmqError, toHopmqError } from "../model/errors.js";
import { MAX_FILE_STREAMS, MAX_SECTION_BYTES, SECTIONS_IN_FLIGHT } from "../recovery/limits.js";
import { Mailbox } from "../model/mailbox.js";
import { parseName } from "../model/names.js";
import { quote } from "../model/text.js";
import { writeFailure } from "../model/wire.js";
import type { Node } from "../node/node.js";
import type { Run } from "../node/run.js";
import { backupOf } from "../recovery/backup.js";
import { exportOf } from "../recovery/export-queue.js";
import { pack } from "../recovery/sections.js";
import { signerOf } from "../recovery/signatures.js";
import type { Keyring } from "../recovery/signatures.js";
import { takeFile } from "../recovery/take-file.js";
import type { Taken } from "../recovery/take-file.js";
import type { Door } from "../transport/network.js";
import { Credit } from "../transport/credit.js";
import { noLink } from "./admin-doors.js";
import { clientDoor } from "./client-stream.js";
import type { ClientStream, Service } from "./client-stream.js";
import { administer } from "./rule.js";

export function fileDoors(node: Node, keyring: Keyring | undefined): Door[] {
  const { makeFile, takeFile: take } = RecoveryService.method;
  return [
    clientDoor(node, {
      method: makeFile,
      rule: administer(({ open }: MakeFileRequest) =>
        open?.peer ? `export the queue for ${quote(open.peer)}` : "back up",
      ),
      limit: [MAX_FILE_STREAMS, "backups and exports under way"],
      serve: (run, stream, first) => serveMaking(run, keyring, stream, first),
    }),
    clientDoor(node, {
      method: take,
      rule: administer(({ open }: TakeFileRequest) =>
        open?.salvaged ? "take in a salvage" : "import a neighbour's file",
      ),
      limit: [MAX_FILE_STREAMS, "imports under way"],
      serve: (run, stream, first) => serveTaking(run, keyring, stream, first),
    }),
  ];
}

function serveMaking(
  run: Run,
  keyring: Keyring | undefined,
  stream: ClientStream<typeof MakeFileResponseSchema>,
  { open }: MakeFileRequest,
): Service<typeof MakeFileRequestSchema> {
  demand(open !== undefined, "the first request does not open a file");
  const sections = sectionsOf(run, keyring, open.peer);
  const credit = new Credit(SECTIONS_IN_FLIGHT);
  const sendAll = async (): Promise<void> => {
    for await (const section of sections) {
      await credit.spend();
      stream.send({ section });
    }
    stream.send({ done: true });
  };
  stream.send({});
  sendAll().catch((error: unknown) => stream.close(toHopmqError(error)));
  return {
    heartbeatMs: open.heartbeatMs,
    request: (request) => credit.grant(request.credit),
    closed: () => credit.end(gone()),
  };
}

function sectionsOf(run: Run, keyring: Keyring | undefined, named: string): AsyncIterable<Section> {
  const { plan, store, scope, queues } = run;
  if (named === "")
    return pack(backupOf(store, { network: plan.topology.network, node: plan.node }, scope.clock));
  const peer = parseName(named, "node");
  const queue = plan.neighbours.has(peer) ? queues.transmit(peer) : undefined;
  if (queue) return pack(exportOf(run, queue), keyring && signerOf(keyring));
  throw noLink(plan, peer);
}

function serveTaking(
  run: Run,
  keyring: Keyring | undefined,
  stream: ClientStream<typeof TakeFileResponseSchema>,
  { open }: TakeFileRequest,
): Service<typeof TakeFileRequestSchema> {
  demand(open !== undefined, "the first request does not open a file");
  const mailbox = new Mailbox<Section>();
  let credit = SECTIONS_IN_FLIGHT;
  /** A section takes up memory until what it brought is on disk. */
  async function* sections(): AsyncGenerator<Section> {
    for await (const section of mailbox) {
      yield section;
      run.context.committer.afterCommit(() => {
        credit++;
        stream.send({ credit: 1 });
      });
    }
  }
  const answer = async ({ head, taken, known, left, reason, receipt }: Taken): Promise<void> => {
    if (open.receipt && receipt)
      for await (const section of pack(receipt, keyring && signerOf(keyring)))
        stream.send({ receipt: section });
    const counts = { taken: BigInt(taken), known: BigInt(known), left: BigInt(left) };
    stream.send({ result: { ...counts, head, reason: reason && writeFailure(reason) } });
  };
  stream.send({ credit });
  takeFile(run, { caller: stream.caller, keyring }, sections(), open)
    .then(answer)
    .catch((error: unknown) => stream.close(toHopmqError(error)));
  return {
    heartbeatMs: open.heartbeatMs,
    request({ section, done }) {
      if (section) {
        demand(credit > 0 && bytesOf(section) <= MAX_SECTION_BYTES, "it sent beyond its credit");
        credit--;
        mailbox.put(section);
      }
      if (done) mailbox.close();
    },
    closed: () => mailbox.close(gone()),
  };
}

function bytesOf({ content, digest, signature, certificates }: Section): number {
  return content.length + digest.length + signature.length + certificates.length;
}

function gone(): HopmqError {
  return new HopmqError("CLOSED", "The client has gone.");
}
