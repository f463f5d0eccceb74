import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { cleanUp, Sites, until } from "../support/processes.js";

let sites: Sites;

beforeAll(async () => {
  sites = await Sites.create("s1 - r1 - hq");
  await sites.start("s1", "r1", "hq");
});
afterAll(cleanUp);

async function answering(node: string, ...words: string[]) {
  const responder = sites.begin(["-n", node, "reply", ...words]);
  await until(() => responder.stderr.includes("Answering"));
  return responder;
}

test("a request is answered over two hops, and refused at once when its responder has gone", async () => {
  const responder = await answering("hq", "service:echo", "--echo");
  const { stdout } = await sites.run("-n s1 --json request service:echo grüße");
  expect(JSON.parse(stdout)).toMatchObject({ body: "grüße", path: ["hq", "r1", "s1"] });
  expect((await responder.signal("SIGINT")).status).toBe(0);
  await until(async () => (await sites.run("-n s1 --json service list")).stdout.trim() === "[]");
  const refused = await sites.run("-n s1 --json request service:echo ?");
  expect([refused.status, JSON.parse(refused.stderr).code]).toEqual([4, "NO_RESPONDER"]);
  expect((await sites.run("-n s1 queue list")).stdout).not.toContain("tmp.");
});

test("a command gets the message as data, and its failure is an error reply", async () => {
  const script =
    'test "$HOPMQ_TYPE" = ok || { echo "not $(cat)" >&2; exit 7; }; printf "%s %s" "$HOPMQ_ORIGIN" "$HOPMQ_HEADERS"';
  await answering("hq", "run", "--", "sh", "-c", script);
  const answered = await sites.run(["-n", "s1", "request", "run@hq", "", "--type", "ok", "-H", "a=$(id)"]);
  expect(answered).toMatchObject({ status: 0, stdout: 's1 {"a":"$(id)"}\n' });
  const failed = await sites.run("-n s1 request run@hq this");
  expect(failed).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringContaining("status 7. not this"),
  });
});

test("a command that cannot be run ends the responder", async () => {
  expect((await sites.run("-n hq reply broken -- no-such-program")).status).toBe(2);
  const script = join(sites.directory, "broken");
  writeFileSync(script, "#!/no/such/interpreter\n", { mode: 0o755 });
  const responder = await answering("hq", "broken", "--", script);
  expect((await sites.run("-n s1 request broken@hq ?")).status).toBe(1);
  expect(await responder.ended).toMatchObject({ status: 2, stderr: expect.stringContaining("Cannot run") });
});

test("a request that times out is never run", async () => {
  expect((await sites.run("-n s1 request later@hq stale --timeout 300ms")).status).toBe(3);
  expect(await sites.run("-n hq receive later --wait 300ms")).toMatchObject({ status: 3, stdout: "" });
});

test("--all gathers what comes, and says if that is not everything", async () => {
  for (const node of ["s1", "hq"]) await answering(node, "who", "--body", node);
  const some = await sites.run("-n r1 request who@* ? --all --timeout 2s");
  expect([some.status, some.stdout.split("\n").sort()]).toEqual([0, ["", "hq", "s1"]]);
  expect(some.stderr).toContain("Not everyone had answered");
  await answering("r1", "who", "--body", "r1");
  const all = await sites.run("-n r1 request who@* ? --all --timeout 1h");
  expect([all.stdout.split("\n").length, all.stderr]).toEqual([4, ""]);
});

test("a bound provider is drained and resumed, and its messages wait meanwhile through a kill", async () => {
  const state = async () => JSON.parse((await sites.run("-n s1 --json service list")).stdout)[0]?.state;
  await sites.run("-n hq bind service:billing bills --weight 3");
  await sites.run("-n hq service drain billing");
  await until(async () => (await state()) === "drained");
  expect((await sites.run("-n s1 send service:billing one")).status).toBe(0);
  await sites.kill("s1");
  await sites.start("s1");
  expect((await sites.run("-n s1 queue peek service:billing")).stdout).toContain("one");
  await sites.run("-n hq service resume billing");
  expect((await sites.run("-n hq receive bills")).stdout).toBe("one\n");
});

test.each([
  ["reply q", "one of --echo"],
  ["reply q --echo --body x", "one of --echo"],
  ["reply user:a --echo --weight 2", "Only the provider of a service"],
  ["reply topic:a --echo", "not a valid queue name"],
  ["request q x --timeout 0s", "timeout must be a duration"],
  ["send q x --ttl 4000d", "ttl must be a duration"],
  ["bind rule:a q", "Write list:NAME, service:NAME or user:NAME"],
])("hopmq %s is a mistake", async (command, remedy) => {
  expect(await sites.run(`-n s1 ${command}`)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(remedy),
  });
});
