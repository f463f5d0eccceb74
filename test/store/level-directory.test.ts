import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Level } from "level";
import { expect, test } from "vitest";
import { GiB, MiB } from "../../src/model/units.js";
import { levelDisk } from "../../src/store/level/disk.js";
import { tuningFor } from "../../src/store/level/tuning.js";
import { smallFileSystem } from "../support/small-file-system.js";
import { batchOf, opened, scratchDirectory, texts } from "../support/stores.js";

/** Runs `script` in another process, with the store open. Prints the error if it cannot be opened. */
function elsewhere(directory, script = "", wrapper = []) {
  const source = new URL("../../src/store/level/disk.ts", import.meta.url);
  const program = `
    import { levelDisk } from "${source.href}";
    const store = await levelDisk(process.argv[1]).open().catch((error) => console.log(error.code, error.message));
    ${script}`;
  const [command, ...rest] = [
    ...wrapper,
    process.execPath,
    "--import=tsx",
    "--input-type=module",
    "-e",
    program,
  ];
  return spawnSync(command, [...rest, directory], { encoding: "utf8", timeout: 30_000 });
}

test("an absent directory is made, for its owner alone", async () => {
  const directory = join(scratchDirectory(), "sites", "東京 1");
  await opened(levelDisk(directory));
  expect(statSync(directory).mode & 0o777).toBe(0o700);
});

test("a fresh mount point counts as empty", async () => {
  const directory = join(scratchDirectory(), "mount");
  mkdirSync(join(directory, "lost+found"), { recursive: true, mode: 0o755 });
  await opened(levelDisk(directory));
  expect(statSync(directory).mode & 0o777).toBe(0o700);
});

test("a crash during creation heals by itself", async () => {
  const directory = scratchDirectory();
  for (const name of ["HOPMQ", "LOCK", "LOG"]) writeFileSync(join(directory, name), "");
  writeFileSync(join(directory, "MANIFEST-000001"), "half a rec");
  writeFileSync(join(directory, "000001.dbtmp"), "MANIF");
  const store = await opened(levelDisk(directory));
  await store.write(batchOf({ a: "1" }));
  expect(store.damage).toEqual([]);
});

test("other people's files are left alone, even if they look like LevelDB's", async () => {
  const directory = scratchDirectory();
  writeFileSync(join(directory, "20240101.log"), "someone's log");
  await expect(levelDisk(directory).open()).rejects.toMatchObject({
    code: "STORE_FOREIGN",
    message: expect.stringContaining('"20240101.log"'),
  });
  expect(readdirSync(directory)).toEqual(["20240101.log"]);
});

test("another program's LevelDB is left alone", async () => {
  const directory = scratchDirectory();
  const theirs = new Level(directory);
  await theirs.put("bookmark", "theirs");
  await theirs.close();
  const before = readdirSync(directory);
  await expect(levelDisk(directory).open()).rejects.toMatchObject({ code: "STORE_FOREIGN" });
  expect(readdirSync(directory)).toEqual(before);
});

test("a path that is a file, or lies under one, is refused", async () => {
  const file = join(scratchDirectory(), "notes.txt");
  writeFileSync(file, "notes");
  for (const path of [file, join(file, "data")]) {
    await expect(levelDisk(path).open()).rejects.toThrow("a store needs a directory");
  }
  expect(readFileSync(file, "utf8")).toBe("notes");
});

test("a directory that cannot be written is named as such", async (context) => {
  const disk = smallFileSystem(context, 16 * MiB);
  await (await levelDisk(join(disk.path, "old")).open()).close();
  disk.makeReadOnly();
  for (const name of ["old", "new"]) {
    await expect(levelDisk(join(disk.path, name)).open()).rejects.toThrow(`${name} is not writable`);
  }
});

test("a store that must exist is not created", async () => {
  const directory = scratchDirectory();
  for (const path of [directory, join(directory, "absent")]) {
    await expect(levelDisk(path, { mustExist: true }).open()).rejects.toMatchObject({ code: "NOT_FOUND" });
  }
  expect(readdirSync(directory)).toEqual([]);
  await (await levelDisk(directory).open()).close();
  expect((await opened(levelDisk(directory, { mustExist: true }))).damage).toEqual([]);
});

test("the lock holds against another process after this one tried to open the store again", async () => {
  const parent = scratchDirectory();
  const [directory, alias] = [join(parent, "data"), join(parent, "alias")];
  const store = await opened(levelDisk(directory));
  symlinkSync(directory, alias);
  for (const path of [directory, alias]) {
    await expect(levelDisk(path).open()).rejects.toMatchObject({ code: "STORE_LOCKED" });
  }
  await store.usage();
  expect(elsewhere(alias).stdout).toMatch(/^STORE_LOCKED .* in use by another process/);
  expect(readdirSync(directory).filter((name) => name.endsWith(".held"))).toEqual([]);
});

test("kill -9 loses no commit and raises no alarm", async () => {
  const directory = scratchDirectory();
  const { signal, stdout } = elsewhere(
    directory,
    `const { readFileSync, writeSync } = await import("node:fs");
    const witnessed = () => /commit [1-9]/.test(readFileSync(process.argv[1] + "/HOPMQ", "utf8"));
    let count = 0;
    const write = () => store.write(new Map([["count", Buffer.from(String(++count))]]));
    while (!witnessed()) await write();
    await write();
    writeSync(1, String(count));
    store.write(new Map([["torn", Buffer.alloc(4 << 20)]]));
    process.kill(process.pid, "SIGKILL");`,
  );
  expect(signal).toBe("SIGKILL");
  const store = await opened(levelDisk(directory));
  expect(store.damage).toEqual([]);
  expect(await texts(store, ["count"])).toEqual([stdout]);
});

test("a new directory is synced, and so is every commit, even an empty one", ({ skip }) => {
  if (spawnSync("strace", ["true"]).status !== 0) skip("watching system calls takes strace");
  const parent = scratchDirectory();
  const { stderr } = elsewhere(
    join(parent, "data"),
    "for (let count = 0; count < 20; count++) await store.write(new Map());",
    ["strace", "-f", "--seccomp-bpf", "-y", "-e", "trace=fsync,fdatasync,openat,pwrite64"],
  );
  expect(stderr).toContain(`<${parent}>`);
  // The first commit goes to LevelDB. Then the journal's name is synced, and each write to it is its own sync.
  const [before, after] = stderr.split(/\.journal", \S*O_DSYNC/);
  expect(before.match(/sync\(\d+<.*\.log>/g)).toHaveLength(2);
  expect(after).toMatch(/fsync\(\d+<.*data>[^]*pwrite64/);
  expect(after.match(/pwrite64\(\d+<.*\.journal>/g)).toHaveLength(19);
});

test("a pack and its name are synced before the commit that points to it", ({ skip }) => {
  if (spawnSync("strace", ["true"]).status !== 0) skip("watching system calls takes strace");
  const { stderr } = elsewhere(
    scratchDirectory(),
    'await store.write(new Map([["b/0000000000001", Buffer.alloc(1 << 20)]]));',
    ["strace", "-f", "--seccomp-bpf", "-y", "-e", "trace=fsync,fdatasync"],
  );
  const synced = Array.from(
    stderr.matchAll(/sync\(\d+<.*?(packs|packs\/[\w.]+|\.log)>/g),
    ([, name]) => name,
  );
  expect(synced.slice(-3)).toEqual(["packs/0000000000001.part", "packs", ".log"]);
});

test.each([0, MiB, 64 * MiB, 500 * GiB])(
  "every option is a real value on a file system of %d bytes",
  (bytes) => {
    const { compression, ...numbers } = tuningFor(bytes).options;
    expect(compression).toBe(false);
    for (const value of Object.values(numbers)) expect(value).toSatisfy((n) => Number.isInteger(n) && n > 0);
  },
);
