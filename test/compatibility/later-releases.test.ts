// What a later release wrote, or says, is refused with the remedy, and nothing is changed.
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { afterAll, afterEach, beforeEach, expect, test } from "vitest";
import { IdentitySchema } from "../../src/gen/hopmq/store/v1/records_pb.js";
import { LinkService } from "../../src/gen/hopmq/v1/link_pb.js";
import { FileKind } from "../../src/gen/hopmq/v1/recovery_pb.js";
import { systemClock } from "../../src/model/clock.js";
import { openFile, pack } from "../../src/recovery/sections.js";
import { STORE_FORMAT } from "../../src/store/format.js";
import { readIdentity } from "../../src/store/identity.js";
import { IDENTITY_KEY } from "../../src/store/keys.js";
import { MemoryDisk } from "../../src/store/memory-disk.js";
import { encodeRecord } from "../../src/store/record.js";
import { cleanUp } from "../support/processes.js";
import { converse } from "./small-upload.js";
import { Stage } from "./stage.js";

const SAMPLE = join(import.meta.dirname, "samples/0.1.0");
const LATER = STORE_FORMAT + 1;
const REFUSAL = new RegExp(`has store format ${LATER}.*Upgrade hopmq`);

let stage: Stage;
beforeEach(() => (stage = new Stage()).place(join(SAMPLE, "hopmq.yaml")));
afterEach(() => stage.close());
afterAll(cleanUp);

test("a data directory is left as it is, byte for byte", async () => {
  const data = stage.path("data/shop");
  cpSync(join(SAMPLE, "shop"), data, { recursive: true });
  writeFileSync(join(data, "HOPMQ"), `format ${LATER} ${crc32(String(LATER))}\n`);
  const contents = () => readdirSync(data).map((name) => [name, readFileSync(join(data, name))]);
  const before = contents();
  await expect(stage.start("shop")).rejects.toThrow(REFUSAL);
  for (const command of [
    "store verify shop",
    "store migrate shop --to moved",
    "store salvage shop --dry-run",
  ])
    expect((await stage.run(command)).stderr).toMatch(REFUSAL);
  expect(contents()).toEqual(before);
});

test("any store is refused by its identity", async () => {
  const store = await new MemoryDisk(systemClock).open();
  const identity = { format: LATER, network: "sample", node: "hq" };
  await store.write(new Map([[IDENTITY_KEY, encodeRecord(IDENTITY_KEY, IdentitySchema, identity)]]));
  await expect(readIdentity(store, "The database")).rejects.toThrow(REFUSAL);
});

test("a backup is refused by its head, and a file by its first line", async () => {
  const head = { kind: FileKind.BACKUP, network: "sample", node: "hq", storeFormat: LATER };
  await expect(openFile(pack([{ head }]), FileKind.BACKUP)).rejects.toThrow(REFUSAL);
  writeFileSync(stage.path("later.backup"), "hopmq file 2\nand whatever follows");
  expect((await stage.run("restore later.backup")).stderr).toMatch(/file format 2.*Upgrade hopmq/);
});

test("a neighbour is taken if it still speaks this protocol, and refused if not", async () => {
  await stage.start("hq");
  const greet = async (oldestProtocol: number) => {
    const call = converse(stage.node("hq").address, LinkService.method.session);
    const hello = { protocol: 99, oldestProtocol, network: "sample", node: "shop", run: "r", peer: "hq" };
    const answer = await call.ask({ hello });
    call.close();
    return answer;
  };
  expect((await greet(98)).goodbye?.message).toMatch(/protocols 98 to 99.*Upgrade the older one/);
  expect((await greet(1)).hello?.node).toBe("hq");
});
