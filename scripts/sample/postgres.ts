import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseUrl } from "../../src/model/database-url.js";
import { PostgresDisk } from "../../src/store/postgres/disk.js";
import { ODD_NODE, ODD_RECORDS } from "../../test/compatibility/odd-store.js";
import type { Stage } from "../../test/compatibility/stage.js";
import { Postgres } from "../../test/support/postgres.js";

/** Dumps a database that holds the sample's store of hq, and one whose name and keys PostgreSQL cannot take as they are. */
export async function samplePostgres(stage: Stage, sample: string): Promise<void> {
  const server = await Postgres.create();
  try {
    await stage.place(join(sample, "hopmq.yaml"));
    cpSync(join(sample, "hq"), stage.path("data/hq"), { recursive: true });
    await stage.json("store migrate hq --to", server.url());
    const odd = await new PostgresDisk(new DatabaseUrl(server.url()), ODD_NODE).open();
    await odd.write(ODD_RECORDS).finally(() => odd.close());
    writeFileSync(join(sample, "postgres.sql"), await server.dump());
  } finally {
    await server.destroy();
  }
}
