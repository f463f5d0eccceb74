import type { HopmqError } from "../../model/errors.js";
import { MAX_CHECK_WAIT_MS, MAX_CHECKS, MAX_OPEN_CHECKS } from "../../model/limits.js";
import type { Log } from "../../model/log.js";
import { formatPreparedId } from "../../model/transaction.js";
import type { Answer, PreparedId } from "../../model/transaction.js";
import { MiB } from "../../model/units.js";
import { Alarm } from "../../queues/alarm.js";
import { respondentOf, serialsIn } from "../../queues/undecided.js";
import type { Job } from "../intake.js";
import { Deciding } from "./deciding.js";
import type { DecidingParts } from "./deciding.js";
import { subgroup } from "./group.js";
import type { Group } from "./group.js";
import { DAMAGED } from "./half-messages.js";
import { checkDueAt, STATE } from "./register.js";
import type { Preparation, Prepared } from "./register.js";

export interface Check {
  readonly id: string;
  /** How many have been answered before. */
  readonly checks: number;
  readonly preparedAtMs: number;
  /** Its messages, as a group of one. */
  readonly group: Group;
}

/** Where the checks for one client go. */
export interface CheckSink {
  /** It must pass the check on only after the next commit. */
  ask(check: Check): void;
  /** The client has left a check unanswered for too long, and has to be detached. */
  silent(): void;
}

/** One client's offer to answer for a producer name. */
export interface Checker {
  /** An answer to what it was not asked, or has answered, is passed over. */
  answer(answers: readonly { id: string; answer: Answer }[]): void;
  /** What it has not answered does not count, and is asked again. */
  detach(): void;
}

export interface CheckBackParts extends DecidingParts {
  readonly log: Log;
  readonly intake: (job: Job) => void;
}

interface Client {
  readonly sink: CheckSink;
  /** By id, oldest first, the checks that it has yet to answer. */
  readonly open: Map<string, Asked>;
  readonly patience: Alarm;
  /** These count a check until its answer has taken effect. */
  load: number;
  loadBytes: number;
}

interface Asked extends PreparedId {
  readonly at: number;
  readonly bytes: number;
}

/** A client is asked nothing more while this much is with it. */
const MAX_OPEN_BYTES = 4 * MiB;

/** Checks that fall due within this time share a pass over their page. */
const GRAIN_MS = 10;

/**
 * Asks the clients of one producer name about its transactions as they fall due. It exists only while there are such
 * clients, so transactions that nobody can be asked about cost nothing.
 */
export class CheckBack {
  readonly #parts: CheckBackParts;
  readonly #producer: string;
  readonly #respondent: string;
  readonly #idle: () => void;
  /** The next to be asked comes first. */
  readonly #clients = new Set<Client>();
  /** The ids that are being asked about. */
  readonly #asked = new Set<string>();
  readonly #alarm: Alarm;
  /** The pass over a page: the groups that it has yet to finish, and how far it is in the first. */
  #serials: number[] = [];
  #index = 0;
  #isReading = false;

  /** `idle` is called when it has no clients left, and nothing to finish. */
  constructor(parts: CheckBackParts, party: Pick<Preparation, "producer" | "owner">, idle: () => void) {
    this.#parts = parts;
    this.#producer = party.producer;
    this.#respondent = respondentOf(party);
    this.#idle = idle;
    this.#alarm = new Alarm(parts.context.clock, () => this.#advance());
  }

  attach(sink: CheckSink): Checker {
    const { clock } = this.#parts.context;
    const patience: Alarm = new Alarm(clock, () => {
      const [oldest] = client.open.values();
      if (oldest && clock.now() >= oldest.at + MAX_CHECK_WAIT_MS) sink.silent();
      else if (oldest) patience.set(oldest.at + MAX_CHECK_WAIT_MS);
    });
    const client: Client = { sink, open: new Map(), patience, load: 0, loadBytes: 0 };
    this.#clients.add(client);
    this.dueAt(clock.now());
    return { answer: (answers) => this.#hear(client, answers), detach: () => this.#detach(client) };
  }

  dueAt(at: number): void {
    if (this.#clients.size > 0) this.#alarm.set(Math.max(at, this.#parts.context.clock.now() + GRAIN_MS));
  }

  readonly #wake = (): void => {
    this.#isReading = false;
    this.#advance();
  };

  #advance(): void {
    const { register } = this.#parts;
    if (this.#isReading || !this.#nextClient()) return;
    if (this.#serials.length === 0 && !this.#beginPass()) return;
    this.#isReading = !register.ready(this.#serials, this.#wake);
    if (this.#isReading) return;
    for (let [serial] = this.#serials; serial !== undefined; [serial] = this.#serials) {
      if (!this.#visit(serial)) return;
      this.#serials.shift();
      this.#index = 0;
    }
    this.dueAt(-Infinity);
  }

  /** Takes the page that is longest overdue. The pass finds out when it is next due. */
  #beginPass(): boolean {
    const { register, context } = this.#parts;
    const pages = [...register.undecided.pagesOf(this.#respondent)];
    const page = pages.reduce((first, next) => (first && first.dueAt <= next.dueAt ? first : next), pages[0]);
    if (!page || page.dueAt > context.clock.now()) {
      this.dueAt(page?.dueAt ?? Infinity);
      return false;
    }
    page.dueAt = Infinity;
    this.#serials = serialsIn(page.serials);
    return true;
  }

  /** Asks about what is due in a group. False if it has to wait, for a read or for an answer. */
  #visit(serial: number): boolean {
    const { register, context } = this.#parts;
    // One that has been decided since the pass began may have been forgotten too.
    if (!register.undecided.has(this.#respondent, serial)) return true;
    const prepared = register.getListed(serial);
    const now = context.clock.now();
    for (; prepared.stowage && this.#index < prepared.states.length; this.#index++) {
      const dueAt = checkDueAt(prepared, this.#index);
      if (dueAt > now) {
        if (dueAt < Infinity) register.undecided.noteDue(this.#respondent, serial, dueAt);
        continue;
      }
      const id = { node: context.node, run: prepared.run, serial, index: this.#index };
      if (this.#asked.has(formatPreparedId(id))) continue;
      const client = this.#nextClient();
      if (!client) return false;
      const group = register.messages.get(prepared.stowage, this.#wake);
      this.#isReading = !group;
      if (!group) return false;
      if (group === DAMAGED) this.#parkDamaged(id);
      else this.#ask(client, id, prepared, subgroup(group, [id.index]));
    }
    return true;
  }

  #nextClient(): Client | undefined {
    for (const client of this.#clients)
      if (client.load < MAX_OPEN_CHECKS && client.loadBytes < MAX_OPEN_BYTES) return client;
    return undefined;
  }

  #ask(client: Client, place: PreparedId, { checks, preparedAtMs }: Prepared, group: Group): void {
    const [id, at] = [formatPreparedId(place), this.#parts.context.clock.now()];
    const bytes = group.parts.reduce((sum, { block }) => sum + block.length, 0);
    this.#asked.add(id);
    client.open.set(id, { ...place, at, bytes });
    client.load++;
    client.loadBytes += bytes;
    client.patience.set(at + MAX_CHECK_WAIT_MS);
    this.#clients.delete(client);
    this.#clients.add(client);
    client.sink.ask({ id, checks: checks[place.index] ?? 0, preparedAtMs, group });
  }

  #hear(client: Client, answers: readonly { id: string; answer: Answer }[]): void {
    const { register, intake } = this.#parts;
    const heard = answers.flatMap(({ id, answer }) => {
      const asked = client.open.get(id);
      client.open.delete(id);
      return asked ? { ...asked, id, answer } : [];
    });
    if (heard.length === 0) return;
    const motions = heard.flatMap((each) =>
      each.answer === "unknown" ? [] : { ...each, decision: each.answer },
    );
    const deciding = new Deciding(this.#parts, motions, { caller: "cleared" });
    const serials = [...new Set(heard.map(({ serial }) => serial))];
    intake((wake) => {
      const rulings = deciding.advance(wake);
      if (!rulings || !register.ready(serials, wake)) return false;
      for (const [index, ruling] of rulings.entries())
        if (typeof ruling !== "string") this.#warnOfRefusal(motions[index]?.id, ruling);
      for (const asked of heard) {
        this.#count(asked);
        this.#asked.delete(asked.id);
        client.load--;
        client.loadBytes -= asked.bytes;
      }
      this.#carryOn();
      return true;
    });
  }

  /** Counts a check that was answered, unless its transaction is now decided. */
  #count(id: PreparedId): void {
    const { register, log } = this.#parts;
    const prepared = register.get(id.serial);
    if (prepared?.states[id.index] !== STATE.undecided) return;
    const checks = (prepared.checks[id.index] ?? 0) + 1;
    register.noteChecks(id.serial, id.index, checks);
    if (checks < MAX_CHECKS) return;
    log.warn(
      { id: formatPreparedId(id) },
      `A transaction of ${this.#producer} is parked: ${MAX_CHECKS} checks brought no decision. ` +
        'See "hopmq prepared list --parked".',
    );
  }

  #parkDamaged(id: PreparedId): void {
    const { register, context } = this.#parts;
    register.noteChecks(id.serial, id.index, MAX_CHECKS);
    const group = formatPreparedId(id).replace(/\d+$/, "*");
    context.damage.report(
      `The messages of the prepared transactions ${group} are damaged, so those are parked.`,
    );
  }

  #warnOfRefusal(id: string | undefined, { code, message }: HopmqError): void {
    this.#parts.log.warn(
      { id, code, reason: message },
      `An answer of ${this.#producer} to a check is refused: ${code}.`,
    );
  }

  #detach(client: Client): void {
    const { register, context } = this.#parts;
    this.#clients.delete(client);
    client.patience.stop();
    const unfinished = Array.from(client.open.values(), ({ serial }) => serial);
    for (const id of client.open.keys()) this.#asked.delete(id);
    client.open.clear();
    if (this.#clients.size === 0) {
      unfinished.push(...this.#serials.splice(0));
      this.#index = 0;
      this.#alarm.stop();
    }
    for (const serial of unfinished)
      register.undecided.noteDue(this.#respondent, serial, context.clock.now());
    this.#carryOn();
  }

  #carryOn(): void {
    if (this.#clients.size > 0) this.#advance();
    else if (this.#asked.size === 0) this.#idle();
  }
}
