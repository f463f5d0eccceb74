import { existsSync } from "node:fs";
import { HopmqError } from "../../model/errors.js";
import type { Identity } from "../../model/identity.js";
import { parseName } from "../../model/names.js";
import { didYouMean, plural, printable } from "../../model/text.js";
import { parseDuration } from "../../model/units.js";
import { commonNameOf, expiryOf, formatTime, identityOf } from "../../transport/tls/certificate.js";
import { AUTHORITY, fileOf, namesIn, readAuthorities, readTrust } from "../../transport/tls/files.js";
import { Authority } from "../certificates/authority.js";
import { certificatesIn, DEFAULT_DIR, demandApart, findPlaces, readChain } from "../certificates/places.js";
import type { CertOptions, Places } from "../certificates/places.js";
import { demandFreeForClient, parseValidFor } from "../certificates/terms.js";
import { writeWhole } from "../certificates/write-file.js";
import type { ConfirmOptions } from "../options.js";
import { confirm } from "../terminal/confirm.js";
import { printResult, remark } from "../terminal/output.js";
import { formatRows, rowsOf } from "./cert-list.js";

const AUTHORITY_LIFE_MS = parseDuration("7305d");

interface InitOptions extends CertOptions {
  readonly validFor: string;
  readonly add?: true;
}

interface IssueOptions extends CertOptions {
  readonly validFor: string;
  readonly as?: Identity["kind"];
  readonly all?: true;
  readonly force?: true;
}

export async function init(options: InitOptions): Promise<void> {
  const places = await findPlaces(options);
  const { dir, nodes } = places;
  const untilMs = endOfLife(options.validFor);
  const identities = options.add ? [] : [...nodes.keys()].map((name) => ({ kind: "node" as const, name }));
  const trustFile = fileOf(dir, AUTHORITY, "crt");
  demandApart(places);
  const remedy = options.add
    ? "Name a new directory with --authority."
    : 'Use "hopmq cert issue" for more certificates, or --add for a second authority. To start afresh, move it away.';
  demandAbsent([...filesOf(places.authority, AUTHORITY), ...(options.add ? [] : [trustFile])], remedy);
  demandAbsent(
    identities.flatMap(({ name }) => filesOf(dir, checked(name))),
    remedy,
  );
  const trusted = options.add ? await readAuthorities(dir) : [];

  const authority = await Authority.create(places.authority, Date.now() + AUTHORITY_LIFE_MS);
  await writeWhole(trustFile, [...trusted, authority.certificate].join(""));
  await issueEach(identities, authority, places, { ...options, untilMs });
  const advice = [
    `The authority's key is in ${places.authority}. Keep it safe, and copy it to no site.`,
    options.add
      ? `Copy ${trustFile} to every site and client before you issue from the new authority.`
      : `Copy to each site only ca.crt and its own two files from ${dir}.`,
    ...(places.tls ? [] : [`Then add this line to ${options.topology}:  tls: { dir: ${DEFAULT_DIR} }`]),
  ];
  if (!options.json) for (const line of advice) remark(printable(line));
}

export async function issue(written: readonly string[], options: IssueOptions): Promise<void> {
  if (options.all ? written.length > 0 : written.length === 0)
    throw new HopmqError("BAD_ARGUMENT", "Give either the names to issue certificates for, or --all.");
  const places = await findPlaces(options);
  const untilMs = endOfLife(options.validFor);
  const names = options.all ? await allNames(places) : [...new Set(written.map(checked))];
  const authority = await Authority.open(places.authority);
  const flaw = (await readTrust(places.dir)).flawOf([authority.certificate], Date.now());
  if (flaw) {
    const cause = `The authority in ${printable(places.authority)} cannot be used: ${flaw.explanation}`;
    throw new HopmqError("BAD_ARGUMENT", `${cause} Name another with --authority.`);
  }
  if (!options.force)
    demandAbsent(
      names.flatMap((name) => filesOf(places.dir, name)),
      "Add --force to replace it.",
    );
  const identities: Identity[] = [];
  for (const name of names) identities.push({ name, kind: options.as ?? (await kindOf(name, places)) });
  for (const { kind, name } of identities) if (kind === "client") demandFreeForClient(name);
  await issueEach(identities, authority, places, { ...options, untilMs });
}

export async function revoke(written: string, options: CertOptions & ConfirmOptions): Promise<void> {
  const name = checked(written);
  const places = await findPlaces(options);
  const authority = await Authority.open(places.authority);
  const trust = await readTrust(places.dir);
  // One that has been replaced knows only the old certificates, and would leave the holder's present one good.
  if (!trust.pathOf([authority.certificate])) {
    const cause = `ca.crt does not trust the authority in ${printable(places.authority)}, so nothing was revoked.`;
    throw new HopmqError("BAD_ARGUMENT", `${cause} Name the one that is in use with --authority.`);
  }
  // A file that cannot be read must not stand in the way, and what this authority issued is on record.
  const present = await certificatesIn(places.dir).catch(() => []);
  const certificates = await authority.issuedTo(name, present);
  if (certificates.length === 0) {
    const guess = didYouMean(
      name,
      present.map((other) => commonNameOf(other) ?? "").filter((other) => other !== name),
    );
    const cause = `The authority in ${printable(places.authority)} has issued nothing to ${name}.`;
    throw new HopmqError("NOT_FOUND", `${cause}${guess || " Check the name, and --authority."}`);
  }
  const what = `${plural(certificates.length, "certificate")} of ${name}`;
  const file = fileOf(places.dir, AUTHORITY, "crl");
  const result = { name, serials: certificates.map(({ serialNumber }) => serialNumber), file };
  if (options.dryRun) return printResult(options, { ...result, dryRun: true }, `Would revoke ${what}.`);
  if (!options.yes) await confirm(`revoke ${what}`);
  await authority.revoke(certificates, places.dir);
  const next = `Copy ${printable(file)} to a hub, unless it is there already. The nodes pass it on over their links.`;
  await printResult(options, result, `Revoked ${what}. ${next}`);
  if (trust.authorities.length > 1)
    remark(
      `Another authority is trusted too. If it has issued to ${name}, repeat this with its --authority.`,
    );
}

async function issueEach(
  identities: readonly Identity[],
  authority: Authority,
  { dir, nodes }: Places,
  options: CertOptions & { untilMs: number },
): Promise<void> {
  const { untilMs } = options;
  for (const identity of identities) {
    const { addresses = [], http = [] } = nodes.get(identity.name) ?? {};
    // Whoever calls it over HTTPS on its own machine uses one of these.
    const local = http.length > 0 ? ["localhost", "127.0.0.1"] : [];
    const hosts = [...[...addresses, ...http].map(({ host }) => host), ...local];
    const made = await authority.issue(identity, { untilMs, hosts });
    await writeWhole(fileOf(dir, identity.name, "key"), made.key);
    await writeWhole(fileOf(dir, identity.name, "crt"), made.certificate);
  }
  const rows = await rowsOf(
    dir,
    identities.map(({ name }) => name),
    await readTrust(dir),
  );
  await printResult(options, rows, rows.length > 0 ? formatRows(rows) : "No certificate was issued.");
  const lastMs = expiryOf(authority.certificate);
  if (rows.length > 0 && untilMs > lastMs)
    remark(`They end with their authority, at ${formatTime(lastMs)}. "hopmq cert init --add" makes another.`);
}

/** Every node, and whoever else has a certificate, but nobody whose certificate is revoked. */
async function allNames({ dir, nodes }: Places): Promise<string[]> {
  const { revocations } = await readTrust(dir);
  const names = new Set(nodes.keys());
  for (const name of await namesIn(dir, "crt")) {
    if (revocations.has((await readChain(dir, name))[0])) names.delete(name);
    else names.add(name);
  }
  return [...names].map(checked);
}

/** With `routing: auto`, a node need not be in this topology. So a certificate that is replaced keeps its kind. */
async function kindOf(name: string, { dir, nodes }: Places): Promise<Identity["kind"]> {
  if (nodes.has(name)) return "node";
  const old = await readChain(dir, name).catch(() => undefined);
  return (old && identityOf(old[0])?.kind) ?? "client";
}

function checked(written: string): string {
  const name = parseName(written, "node or client");
  if (name.toLowerCase() !== AUTHORITY) return name;
  throw new HopmqError("BAD_ARGUMENT", `The name ${name} is taken by ca.crt. Choose another.`);
}

function endOfLife(validFor: string): number {
  return Date.now() + parseValidFor(validFor, AUTHORITY_LIFE_MS);
}

function filesOf(dir: string, name: string): string[] {
  return [fileOf(dir, name, "key"), fileOf(dir, name, "crt")];
}

function demandAbsent(files: readonly string[], remedy: string): void {
  const present = files.find((file) => existsSync(file));
  if (present !== undefined)
    throw new HopmqError("BAD_ARGUMENT", `${printable(present)} exists, so nothing was written. ${remedy}`);
}
