import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { Credentials } from "../../src/transport/tls/credentials.js";
import { ROOT, sh } from "../package/shell.js";
import { cleanUp, Sites, tempDirectory, until } from "../support/processes.js";

afterAll(cleanUp);

const CLIENTS = {
  till: { send: ["sales@hq", "service:stock"], subscribe: "prices.**", receive: "prices" },
  ledger: { receive: "sales@hq" },
  pricing: { publish: "prices.*", bind: "service:stock" },
  ops: { admin: true },
};
const NODES = {
  store: { send: ["sales@hq", "service:stock"], subscribe: "prices.**" },
  hq: { publish: "**", bind: "service:stock" },
};
const NAMES = [...Object.keys(CLIENTS), "stranger"].join(" ");

const RECIPE = /^# own-authority\.sh\n([^]*?)^```/m.exec(
  readFileSync(join(ROOT, "docs/tls.md"), "utf8"),
)![1]!;

const AUTHORITIES: Record<string, (sites: Sites) => Promise<unknown>> = {
  async "hopmq cert"(sites) {
    await sites.json("cert init");
    await sites.json(`cert issue ${NAMES}`);
  },
  openssl: ({ directory }) =>
    sh(
      `${RECIPE}\nissue store serverAuth,clientAuth\nfor name in ${NAMES}; do issue $name clientAuth; done`,
      directory,
    ),
};

test.each(Object.keys(AUTHORITIES))(
  "every right is allowed and refused, with certificates from %s",
  async (authority) => {
    const sites = await Sites.create("store - hq", ({ nodes }) => (nodes["store"]!["transit"] = false));
    const write = (nodes: object) => {
      const file = { ...sites.topology, tls: { dir: "certs" }, access: { nodes, clients: CLIENTS } };
      writeFileSync(join(sites.directory, "hopmq.yaml"), JSON.stringify(file));
    };
    await AUTHORITIES[authority]!(sites);
    write(NODES);
    await sites.start("store", "hq");
    const as = (identity: string, node: string, command: string) =>
      `--identity ${identity} -n ${node} ${command}`;

    await sites.json(as("till", "store", "subscription add prices prices.*"));
    await until(async () => (await sites.json(as("pricing", "hq", "publish prices.eu 9"))).recipients === 1);
    expect(await sites.json(as("till", "store", "receive prices"))).toMatchObject({
      origin: "hq",
      sender: "pricing",
    });
    await sites.json(as("till", "store", "send sales@hq sale"));
    expect(await sites.json(as("ledger", "hq", "receive sales"))).toMatchObject({
      origin: "store",
      sender: "till",
    });
    expect((await sites.run(as("ledger", "hq", "receive sales --wait 50ms"))).status).toBe(3);
    const responder = sites.begin(as("pricing", "hq", "reply service:stock --echo"));
    await until(
      async () => (await sites.run(as("till", "store", "request service:stock sku"))).stdout === "sku\n",
    );
    await responder.signal("SIGTERM");
    await sites.json(as("ops", "hq", "queue purge sales --yes"));

    for (const command of [
      as("till", "store", "send payroll@hq SECRET"),
      as("till", "store", "publish prices.eu SECRET"),
      as("till", "store", "watch **"),
      as("till", "hq", "receive sales"),
      as("till", "store", "reply service:stock --echo"),
      as("till", "store", "queue list"),
      as("stranger", "hq", "send sales SECRET"),
      as("store", "hq", "receive sales"),
    ]) {
      const { status, stderr } = await sites.run(command);
      expect({ status, stderr }, command).toMatchObject({
        status: 4,
        stderr: expect.stringContaining(" may not "),
      });
    }

    // The store's own copy of the topology is changed, which its neighbour's is not.
    await sites.stop("store");
    write({ store: { send: "**" } });
    await sites.start("store");
    await sites.json("-n store send payroll@hq SECRET");
    const letter = await until(async () => (await sites.json("-n store dead-letter list"))[0]);
    expect(letter).toMatchObject({ reason: "ACCESS_DENIED" });
    expect(JSON.stringify(await sites.json("-n hq queue list"))).not.toContain("payroll");

    const { log, stderr } = sites.node("hq");
    expect(log).toContainEqual(
      expect.objectContaining({ audit: "act", msg: 'The client ops asks to purge "sales".' }),
    );
    for (const who of ["the client till", "the client stranger", "the node store"])
      expect(log).toContainEqual(expect.objectContaining({ audit: "refusal", who }));
    expect(stderr).not.toMatch(/SECRET|PRIVATE KEY/);
  },
);

test.each(["ec -pkeyopt ec_paramgen_curve:P-384", "rsa:2048", "ed25519"])(
  "a revocation list that openssl has signed with %s can be passed on",
  async (kind) => {
    const directory = tempDirectory();
    const settings =
      "[ca]\ndefault_ca = own\n[own]\ndatabase = index\ndefault_md = default\ndefault_crl_days = 1\n";
    writeFileSync(join(directory, "ca.cnf"), settings);
    await sh(
      `${RECIPE.replace(/-newkey .* -nodes/, `-newkey ${kind} -nodes`)}
      touch index
      ca="openssl ca -config ca.cnf -cert certs/ca.crt -keyfile ca.key"
      $ca -revoke certs/ledger.crt
      $ca -gencrl -out certs/ca.crl`,
      directory,
    );
    const { trust, pair } = await Credentials.load(join(directory, "certs"), "ledger");
    expect([trust.signedLists.length, trust.flawOf(pair.chain)?.kind]).toEqual([1, "revoked"]);
  },
);
