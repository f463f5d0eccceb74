import { Audit } from "../access/audit.js";
import { Errands } from "../link/signals/errands.js";
import type { ErrandHandler } from "../link/signals/errands.js";
import type { LinkHost } from "../link/host.js";
import { Links } from "../link/links.js";
import { Records } from "../link/directory/records.js";
import type { Revoker } from "../link/directory/revocation-exchange.js";
import { Signals } from "../link/signals/signals.js";
import { Versions } from "../link/versions.js";
import type { VersionKeeper } from "../link/versions.js";
import type { Bundle } from "../model/bundle.js";
import type { Clock } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import type { Void } from "../model/flow.js";
import { sparingly } from "../model/log.js";
import type { Log } from "../model/log.js";
import { randomToken } from "../model/random.js";
import type { Random } from "../model/random.js";
import { Scope } from "../model/scope.js";
import type { QueueContext } from "../queues/context.js";
import { Expiry } from "../queues/expiry.js";
import { Latest } from "../queues/latest.js";
import { Logbook } from "../queues/logbook.js";
import { Pauses } from "../queues/pauses.js";
import { Queues } from "../queues/queues.js";
import { Reports } from "../queues/reports.js";
import type { SavedState } from "../queues/saved-state.js";
import { Windows } from "../queues/windows.js";
import { Chooser } from "../routing/addresses/chooser.js";
import { pardonDetours } from "../routing/detours.js";
import { Directory } from "../routing/directory/directory.js";
import type { Plan } from "../routing/plan.js";
import { Resolver } from "../routing/addresses/resolve.js";
import { Blocks } from "../store/blocks.js";
import { Committer } from "../store/committer.js";
import { DamageLog } from "../store/damage-log.js";
import { Staging } from "../store/staging.js";
import { steadyClock } from "../store/steady-clock.js";
import type { Disk, Store, Usage } from "../store/store.js";
import { Totals } from "../store/totals.js";
import type { Network } from "../transport/network.js";
import { bounce } from "./router/bounce.js";
import { Clearance } from "./origin/clearance.js";
import { Confirmation } from "./confirmation/confirmation.js";
import { OwnFlows } from "./confirmation/own-flows.js";
import { Dispatcher } from "./services/dispatcher.js";
import { logForbiddenOffers } from "./bindings/forbidden-offers.js";
import { IdempotencyKeys } from "./origin/idempotency-keys.js";
import { Intake } from "./intake.js";
import type { Job } from "./intake.js";
import { Interest } from "./bindings/interest.js";
import { Invitations } from "./invitations.js";
import { keepRevocations } from "./keep-revocations.js";
import type { Lodger } from "./bindings/live-bindings.js";
import type { MoveParts } from "./cleaning/move.js";
import { Numbering } from "./origin/numbering.js";
import { Origin } from "./origin/origin.js";
import type { OriginParts } from "./origin/origin.js";
import { Pool } from "./origin/pool.js";
import { Producers } from "./origin/producers.js";
import { Reporter } from "./reporter.js";
import { reroute } from "./router/reroute.js";
import { logOverflow, logRouteChanges, logSiding } from "./watching/route-log.js";
import { Router } from "./router/router.js";
import { Schedules } from "./schedules/schedules.js";
import { Space } from "./space.js";
import type { Allowance } from "./space.js";
import { Tracer } from "./watching/tracer.js";
import { Transactions } from "./transactions/transactions.js";
import type { TransactionParts } from "./transactions/transactions.js";
import { vantageOf } from "./services/vantage.js";

/** All that a node knows of the world. A simulator supplies its own. */
export interface Surroundings {
  readonly disk: Disk;
  readonly network: Network;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
  /** Absent without TLS. */
  readonly revoker?: Revoker | undefined;
}

/** With the doors of the node, which lie above its runs. */
export interface RunSurroundings extends Surroundings {
  readonly serveErrand: ErrandHandler;
  readonly keeper: VersionKeeper;
}

export interface OpenedStore {
  readonly store: Store;
  readonly saved: SavedState;
  readonly usage: Usage;
  /** After a change of topology, what clients had bound in the run before. */
  readonly inherited?: readonly Lodger[];
}

/**
 * A node from one reading of its store to the next. All that is in memory belongs to a run, so after a failed
 * write, a fault of our own or a change of topology, the run ends and the next one starts from what is on disk.
 */
export class Run {
  readonly id: string;
  /** By the scope's clock. */
  readonly startedAt: number;
  readonly plan: Plan;
  readonly scope: Scope;
  readonly log: Log;
  readonly random: Random;
  /** Only to be scanned. All else goes through the committer. */
  readonly store: Pick<Store, "scan">;
  readonly context: QueueContext;
  readonly queues: Queues;
  readonly interest: Interest;
  readonly origin: Origin;
  readonly keys: IdempotencyKeys;
  readonly producers: Producers;
  readonly pool: Pool;
  readonly transactions: Transactions;
  readonly links: Links;
  readonly errands: Errands;
  readonly tracer: Tracer;
  readonly versions: Versions;
  readonly space: Space;
  readonly schedules: Schedules;
  readonly confirmation: Confirmation;
  /** What an operator's moves and imports need. */
  readonly moving: MoveParts;
  readonly audit: Audit;
  readonly invitations: Invitations;
  readonly clearance: Clearance;
  readonly #intake: Intake;
  readonly #router: Router;

  constructor(
    plan: Plan,
    { network, clock, random, log, revoker, serveErrand, keeper }: RunSurroundings,
    { store, saved, usage, inherited = [] }: OpenedStore,
  ) {
    const run = randomToken(random);
    const scope = new Scope(steadyClock(clock, saved.totals));
    const context = contextOf(plan, store, saved, scope, log);
    const { committer, blocks, staging, pauses } = context;
    const directory = new Directory(plan.topology);
    // The routes follow from the records, and the queues from the routes.
    const records = new Records(plan, committer, directory, saved.directory);
    const queues = new Queues(context, plan, saved);
    const interest = new Interest(
      { context, plan, run, random, log, queues, directory, records, inherited },
      saved,
    );
    this.audit = new Audit(log, scope.clock);
    this.invitations = new Invitations(context, random, saved.secret);
    this.clearance = new Clearance(plan.policy, this.invitations);
    const flows = new OwnFlows(context, plan, sparingly(log, scope.clock), saved);
    const signals = new Signals(plan, scope.clock);
    const router = new Router(
      { context, plan, queues, bindings: interest.local, flows, invitations: this.invitations, log },
      saved,
    );
    const space = new Space(
      { plan, store, blocks, staging, scope, log, changed: (to) => this.#ration(to) },
      usage,
    );
    this.moving = { context, plan, run, queues, router, numbering: new Numbering(context, run, saved) };
    const originParts = originPartsOf({ ...this.moving, interest, space, clearance: this.clearance }, saved);
    const origin = new Origin(originParts);

    this.id = run;
    this.startedAt = scope.clock.now();
    this.origin = origin;
    this.keys = originParts.keys;
    this.plan = plan;
    this.scope = scope;
    this.log = log;
    this.random = random;
    this.store = store;
    this.context = context;
    this.queues = queues;
    this.interest = interest;
    this.space = space;
    this.producers = new Producers(context, run, random, saved.producers);
    this.#intake = new Intake(scope);
    this.#router = router;

    this.versions = new Versions(plan, keeper);
    const host: LinkHost = {
      plan,
      run,
      scope,
      network,
      random,
      log,
      committer,
      pauses,
      staging,
      signals,
      revoker,
      versions: this.versions,
      room: space,
      directory: interest.host,
      listings: directory,
      audit: this.audit,
      creditBytes: () => space.allowance.creditBytes,
      takeIn: (cargo, committed) => this.takeIn(cargo, committed),
      turnBack: (bundle, reason, committed) =>
        this.#doAndCommit((wake) => router.route(bundle, wake, reason), committed),
      bounce: (refused) => this.do((wake) => bounce(context, router, refused, wake)),
      afterIntake: (task) => this.#afterIntake(task),
    };
    if (revoker) keepRevocations(revoker, committer, scope, saved.revocations);
    this.links = new Links(host, queues, saved.pausedLinks);
    this.errands = new Errands(host, this.links, serveErrand);
    this.tracer = new Tracer({ ...originParts, links: this.links, signals, random });

    const sending = { context, origin, log, intake: (job: Job) => this.do(job) };
    this.pool = new Pool({ ...sending, plan, committer, producers: this.producers });
    this.transactions = new Transactions({ ...originParts, ...sending }, saved);
    this.schedules = new Schedules({ ...sending, plan }, saved.schedules);
    new Reporter({ ...sending, undelivered: queues.undelivered }).start();
    const confirming = { scope, random, store, space, flows, signals, ledger: router.ledger };
    this.confirmation = new Confirmation({ ...this.moving, ...sending, ...confirming });

    logRouteChanges(plan, log);
    logForbiddenOffers(plan, records, this.audit);
    if (queues.siding) {
      logSiding(plan, queues.siding, scope.clock, log);
      logOverflow(plan, log);
    }
    space.review();
    for (const lane of queues.stranded) void reroute(context, router, lane);
  }

  /** Adds a job to the intake. */
  do(job: Job): void {
    this.#intake.add((wake) => {
      const done = job(wake);
      if (done) this.space.review();
      return done;
    });
  }

  /** Takes what another node has sent. With a `refusal`, a bundle goes to the dead letters. */
  takeIn(cargo: Bundle | Void, committed: () => void, refusal?: HopmqError): void {
    const arrived = "block" in cargo ? this.#arrive(cargo) : cargo;
    this.#doAndCommit(
      (wake) =>
        "block" in arrived
          ? this.#router.route(arrived, wake, refusal)
          : this.#router.routeVoid(arrived, wake),
      committed,
    );
  }

  /** Finishes what has come in, answers it, and ends the scope. */
  stop(why: string): void {
    const reason = new HopmqError("CLOSED", why);
    this.pool.flush();
    // With the totals goes the time, from which the next run counts.
    this.context.totals.save();
    this.#afterIntake(() =>
      // Answers leave with the first commit. The second saves what the neighbours acknowledged meanwhile.
      this.context.committer.afterCommit(() => {
        for (const link of this.links) link.close(new HopmqError("UNREACHABLE", reason.message));
        this.scope.end(reason);
      }),
    );
    this.#intake.close();
  }

  #doAndCommit(job: Job, committed: () => void): void {
    this.do((wake) => {
      const done = job(wake);
      if (done) this.context.committer.afterCommit(committed);
      return done;
    });
  }

  #arrive({ header, block }: Bundle): Bundle {
    const path = [...header.path, this.plan.node];
    return { header: pardonDetours({ ...header, path }, this.id, this.plan), block };
  }

  #afterIntake(task: () => void): void {
    this.#intake.add(() => {
      this.context.committer.afterCommit(task);
      return true;
    });
  }

  #ration({ laneBytes }: Allowance): void {
    const { pauses } = this.context;
    if (pauses.laneLimitBytes !== laneBytes) {
      pauses.laneLimitBytes = laneBytes;
      this.queues.advance();
    }
    for (const link of this.links) link.reviseCredit();
  }
}

function contextOf(
  { node, settings }: Plan,
  store: Store,
  saved: SavedState,
  scope: Scope,
  log: Log,
): QueueContext {
  const { clock } = scope;
  const committer = new Committer(store, scope);
  const totals = new Totals(committer, clock, saved.totals);
  const blocks = new Blocks(committer, totals);
  const damage = new DamageLog(committer, clock, log, saved.damage);
  const latest = new Latest(committer, clock);
  return {
    node,
    clock,
    committer,
    totals,
    blocks,
    staging: new Staging(committer, blocks, clock, saved.staged),
    damage,
    latest,
    expiry: new Expiry(clock, committer, totals),
    reports: new Reports(committer, clock, damage, saved.owedReports),
    logbook: new Logbook(committer, clock, settings.maxLogbookBytes, saved.logbook),
    passing: {},
    windows: new Windows(),
    pauses: new Pauses(),
  };
}

function originPartsOf(
  parts: Omit<OriginParts, "resolver" | "dispatcher" | "keys">,
  saved: SavedState,
): OriginParts & Pick<TransactionParts, "rehearser"> {
  const { context, plan, queues, interest } = parts;
  const { directory } = interest;
  const outlook = {
    node: plan.node,
    directory,
    topology: plan.topology,
    get network() {
      return plan.network;
    },
  };
  const vantage = vantageOf(plan, queues, context.pauses);
  const chooser = new Chooser(outlook, vantage);
  const dispatcher = new Dispatcher({ ...parts, directory, chooser, vantage });
  return {
    ...parts,
    resolver: new Resolver(outlook, chooser, dispatcher.backlog),
    rehearser: new Resolver(outlook, new Chooser(outlook, vantage), dispatcher.backlog),
    dispatcher,
    keys: new IdempotencyKeys(context, plan.settings, saved.keys),
  };
}
