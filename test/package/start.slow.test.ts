import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { ROOT, sh, Shell } from "./shell.js";

function start() {
  return new Shell("exec npm start <&-", ROOT);
}

function expectNothingLeft({ stdout, stderr }: Shell) {
  const pids = Array.from(stdout.matchAll(/process (\d+)/g), ([, pid]) => Number(pid));
  expect(pids.length).toBeGreaterThan(0);
  for (const pid of pids) expect(() => process.kill(pid, 0)).toThrow("ESRCH");
  expect(stdout).toMatch(/The sites have stopped.*\n$/);
  expect(stderr).toBe("");
}

test("npm start tells the story, its hints work as printed, and Ctrl-C leaves nothing behind", async () => {
  const demo = start();
  await demo.printed("Ctrl-C");
  expect(demo.stdout).toMatch(/to_mq2@mq1 +transmit +50,000 /);
  expect(demo.stdout).toContain("Checked: each line arrived once, and in order.");
  expect(demo.stdout).toContain("Checked: it came from mq3 by way of mq2.");

  const answers = await sh(demo.stdout.match(/^ {2}(npx|kill) .*$/gm)!.join("\n"), ROOT);
  expect(answers).toMatch(/^hello\nPEER .*\nmq1 +up .*\nmq3 +up [^]*^patience\n$/m);
  await demo.printed("mq2 is back");

  const page = /^ {2}(http:.*)$/m.exec(demo.stdout)![1]!;
  expect(await (await fetch(page)).text()).toContain("<title>hopmq</title>");

  const directory = /data are in (.*)/.exec(demo.stdout)![1]!;
  expect(existsSync(directory)).toBe(true);
  demo.signalAll("SIGINT");
  expectNothingLeft(await demo.ended);
  expect(existsSync(directory)).toBe(false);
});

test("npm start finds other ports when the usual ones are busy, and stops when npm alone is signalled", async () => {
  for (let port = 7400; port <= 7420; port++) {
    const server = createServer((socket) => socket.destroy()).listen(port, "127.0.0.1");
    // A port that something else holds is just as busy.
    await new Promise((resolve) => server.on("listening", resolve).on("error", resolve));
    onTestFinished(() => void server.close());
  }
  const demo = start();
  await demo.printed("Ctrl-C");
  expect(demo.stdout).not.toContain("127.0.0.1:74");
  const hints = demo.stdout.match(/^ {2}npx .*$/gm)!;
  expect(await sh(hints.slice(0, 2).join("\n"), ROOT)).toMatch(/\nhello\n$/);

  process.kill(demo.pid, "SIGTERM");
  expectNothingLeft(await demo.ended);
});

test("Ctrl-C in the middle of the story stops everything too", async () => {
  const demo = start();
  await demo.printed("$ hopmq -n mq1 send");
  demo.signalAll("SIGINT");
  expectNothingLeft(await demo.ended);
});
