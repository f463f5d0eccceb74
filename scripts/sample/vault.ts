import { copyFileSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Stage } from "../../test/compatibility/stage.js";
import { copyStore } from "./copy-store.js";

/** An applied version keeps its ports for good, so there are several, of which the node takes one that is free. */
const TOPOLOGY = `network: sample
tls: { dir: certs }
nodes:
  vault:
    transit: true
    listen: [127.0.0.1:17461, 127.0.0.1:17462, 127.0.0.1:17463, 127.0.0.1:17464]
`;

/** A lone node with a past: it has been damaged, told of a revocation, given an applied topology, and moved. */
export async function sampleVault(stage: Stage, sample: string): Promise<void> {
  const ask = (args: string): Promise<unknown> =>
    stage.json(`-n ${stage.node("vault").address} --identity vault ${args}`);
  writeFileSync(stage.path("hopmq.yaml"), TOPOLOGY);
  writeFileSync(stage.path("next.yaml"), `${TOPOLOGY}    queues: { gold: { max_depth: 1 } }\n`);
  await stage.json("cert init");
  await stage.start("vault", "former");
  await ask("send gold lost");
  await stage.stop("vault");
  for (const name of readdirSync(stage.path("former")))
    if (name.endsWith(".journal")) rmSync(stage.path("former", name));

  await stage.json("cert issue thief");
  await stage.json("cert revoke thief --yes");
  await stage.start("vault", "former");
  await ask("send gold kept");
  await ask("topology apply next.yaml --yes");
  await stage.stop("vault");
  await stage.json("store migrate vault --from former --to data/vault");
  // A second start moves a large block from the journal to a pack.
  writeFileSync(stage.path("ore"), "ore".repeat(50_000));
  for (const command of ["send bulky --file ore", "send bulky slag"]) {
    await stage.start("vault");
    await ask(command);
    await stage.stop("vault");
  }

  const place = join(sample, "vault");
  mkdirSync(place);
  copyStore(stage.path("former"), join(place, "former"));
  copyStore(stage.path("data/vault"), join(place, "store"));
  copyFileSync(stage.path("hopmq.yaml"), join(place, "hopmq.yaml"));
  // No key is kept. This is enough to believe the revocation.
  copyFileSync(stage.path("certs/ca.crt"), join(place, "ca.crt"));
}
