import type { MessageInitShape } from "@bufbuild/protobuf";
import { ADMIN } from "../access/need.js";
import { Decision, TransactionService } from "../gen/hopmq/v1/transaction_pb.js";
import type {
  CheckRequest,
  CheckRequestSchema,
  CheckResponseSchema,
  CheckSchema,
  DecidePreparedRequest,
  ListPreparedRequest,
} from "../gen/hopmq/v1/transaction_pb.js";
import { demand, HopmqError } from "../model/errors.js";
import { BUNDLE_BYTES, MAX_CHECK_WAIT_MS, MAX_CHECKERS } from "../model/limits.js";
import { parseName } from "../model/names.js";
import { quote } from "../model/text.js";
import { readAnswers } from "../model/transaction.js";
import { formatDuration } from "../model/units.js";
import { readNumber, writeFailure } from "../model/wire.js";
import type { Node } from "../node/node.js";
import type { Run } from "../node/run.js";
import type { Check } from "../node/transactions/check-back.js";
import type { Ruling } from "../node/transactions/deciding.js";
import { writeGroup } from "../node/transactions/group.js";
import { Outbox } from "../store/outbox.js";
import type { Door } from "../transport/network.js";
import type { AdminDoor } from "./admin-door.js";
import { clientDoor } from "./client-stream.js";
import type { ClientStream, Service } from "./client-stream.js";
import { readMotions } from "./read-task.js";
import { administer, ANY_CALLER } from "./rule.js";
import type { Rule } from "./rule.js";

/** About what a message adds to a check beside its block. It keeps a frame within its count of fields. */
const MESSAGE_BYTES = 64;

const LIST: Rule<ListPreparedRequest> = { needs: ({ ownOnly }) => (ownOnly ? [] : [ADMIN]) };

const DECIDE = administer<DecidePreparedRequest>(({ decisions, dryRun }) => {
  const deeds = decisions?.ids.map(
    (id, index) => `${decisions.decisions[index] === Decision.COMMIT ? "commit" : "roll back"} ${quote(id)}`,
  );
  return !dryRun && (deeds?.join(", ") ?? false);
});

export function transactionDoors(node: Node, door: AdminDoor): Door[] {
  const { method } = TransactionService;
  return [
    clientDoor(node, {
      method: method.check,
      // A caller is asked only about what its own identity has prepared.
      rule: ANY_CALLER,
      limit: [MAX_CHECKERS, "handlers of checks"],
      serve: serveChecks,
    }),
    door(method.listPrepared, LIST, async ({ transactions }, query, { owner }) => {
      const page = await transactions.list({
        cursor: readNumber(query.cursor),
        producer: query.producer === "" ? undefined : parseName(query.producer, "producer"),
        owner: query.ownOnly ? owner : undefined,
        parkedOnly: query.parkedOnly,
      });
      return {
        cursor: BigInt(page.cursor),
        transactions: page.transactions.map(({ preparedAtMs, nextCheckMs, ...summary }) => ({
          ...summary,
          preparedAtMs: BigInt(preparedAtMs),
          nextCheckMs: nextCheckMs === undefined ? undefined : BigInt(nextCheckMs),
        })),
      };
    }),
    door(method.decidePrepared, DECIDE, async (run, { decisions, dryRun }, caller) => {
      demand(decisions !== undefined, "a request lacks its decisions");
      const deciding = run.transactions.deciding(readMotions(decisions), { caller, dryRun });
      const rulings = await new Promise<readonly Ruling[]>((resolve) =>
        run.do((wake) => {
          const done = deciding.advance(wake);
          if (done) run.context.committer.afterCommit(() => resolve(done));
          return done !== undefined;
        }),
      );
      return {
        rulings: rulings.map((ruling) =>
          typeof ruling === "string" ? { changed: ruling === "first" } : { refusal: writeFailure(ruling) },
        ),
      };
    }),
  ];
}

function serveChecks(
  run: Run,
  stream: ClientStream<typeof CheckResponseSchema>,
  { open }: CheckRequest,
): Service<typeof CheckRequestSchema> {
  demand(open !== undefined, "the first request does not name a producer");
  const outbox = new Outbox<Check>(run.context.committer, (checks) => {
    for (const frame of inFrames(checks)) stream.send({ checks: frame.map(writeCheck) });
  });
  const checker = run.transactions.attachChecker(parseName(open.producer, "producer"), stream.caller, {
    ask: (check) => outbox.add(check),
    silent: () =>
      stream.close(
        new HopmqError("TIMEOUT", `A check has had no answer for ${formatDuration(MAX_CHECK_WAIT_MS)}.`),
      ),
  });
  stream.send({});
  return {
    heartbeatMs: open.heartbeatMs,
    request: ({ answers }) => answers && checker.answer(readAnswers(answers)),
    closed: () => checker.detach(),
  };
}

/** Small checks share a frame, and a large one goes alone. */
function inFrames(checks: readonly Check[]): Check[][] {
  const frames: Check[][] = [];
  let bytes = Infinity;
  for (const check of checks) {
    const own = check.group.parts.reduce(
      (sum, { block, address, messages }) =>
        sum + block.length + address.length + messages.bodies.length * MESSAGE_BYTES,
      0,
    );
    bytes += own;
    if (bytes <= BUNDLE_BYTES) frames.at(-1)?.push(check);
    else {
      frames.push([check]);
      bytes = own;
    }
  }
  return frames;
}

function writeCheck({ id, checks, preparedAtMs, group }: Check): MessageInitShape<typeof CheckSchema> {
  return { id, checks, preparedAtMs: BigInt(preparedAtMs), messages: writeGroup(group) };
}
