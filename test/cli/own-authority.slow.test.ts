import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { connect } from "../../src/client/index.js";
import { ROOT, sh } from "../package/shell.js";
import { cleanUp, Sites, until } from "../support/processes.js";

afterAll(cleanUp);

const RECIPE = /^# own-authority\.sh\n([^]*?)^```/m.exec(
  readFileSync(join(ROOT, "docs/tls.md"), "utf8"),
)![1]!;

/** Other kinds of key, an intermediate authority, and certificates that must not work. */
const MORE = `
  sign() {
    openssl req -newkey "$2" -nodes -utf8 -subj "$3" -keyout "certs/$1.key" -out request.pem
    printf "$4" > usage.cnf
    openssl x509 -req -in request.pem -CA "\${5:-certs/ca.crt}" -CAkey "\${6:-ca.key}" -CAcreateserial \
      -days 90 -extfile usage.cnf -out "certs/$1.crt"
  }
  sign middle ed25519 /CN=middle 'basicConstraints = CA:TRUE'
  mv certs/middle.* .
  sign store rsa:2048 '/O=Acme, Inc./CN=store' 'extendedKeyUsage = serverAuth,clientAuth' middle.crt middle.key
  cat middle.crt >> certs/store.crt
  sign bare ed25519 /CN=касса ''
  sign web ed25519 /CN=web 'extendedKeyUsage = serverAuth'
  sign twice ed25519 /CN=ledger/CN=hq 'extendedKeyUsage = clientAuth'
  sign forged ed25519 /CN=hq 'extendedKeyUsage = serverAuth,clientAuth' certs/ledger.crt certs/ledger.key
  cat certs/ledger.crt >> certs/forged.crt
`;

const REVOKE = `
  touch index.txt
  printf '[ca]\\ndefault_ca = acme\\n[acme]\\ndatabase = index.txt\\ndefault_md = sha256\\n' > ca.cnf
  ca="openssl ca -config ca.cnf -cert certs/ca.crt -keyfile ca.key"
  $ca -revoke certs/ledger.crt
  $ca -revoke middle.crt -crl_reason keyCompromise
  $ca -gencrl -crlsec 1 -out certs/ca.crl
`;

test("certificates and revocations that openssl makes work as the manual says", async () => {
  const sites = await Sites.create("store - hq");
  const dir = join(sites.directory, "certs");
  writeFileSync(join(sites.directory, "hopmq.yaml"), JSON.stringify({ ...sites.topology, tls: { dir } }));
  await sh(RECIPE + MORE, sites.directory);
  await sites.start("store", "hq");
  const as = (identity: string) => connect(sites.address("hq"), { tls: { dir, identity, node: "hq" } });

  await sites.json("-n store send orders@hq hello");
  expect(await sites.json("-n hq --identity ledger receive orders")).toMatchObject({ origin: "store" });
  await sites.json("-n hq --identity bare send orders hello");
  expect(await sites.json("-n hq receive orders")).toMatchObject({ sender: "касса" });
  await expect(as("web")).rejects.toThrow(/needs the extended key usage clientAuth/);
  await expect(as("twice")).rejects.toThrow(/names nobody/);
  await expect(as("forged")).rejects.toThrow(/unknown authority, "ledger"/);

  await sh(REVOKE, sites.directory);
  await until(async () => (await sites.json("-n hq link list"))[0].reason?.includes("has been revoked"));
  await expect(as("ledger")).rejects.toMatchObject({ code: "BAD_CERTIFICATE" });
  await (await as("bare")).close();
  const rows = (await sites.json("cert list")).map(({ name, state }) => `${name} ${state}`);
  expect(rows.join(", ")).toBe(
    "acme valid, касса valid, hq unknown authority, hq valid, ledger revoked, store revoked, twice unusable, web valid",
  );
});
