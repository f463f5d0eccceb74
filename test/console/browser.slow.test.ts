import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import type { Client } from "../../src/client/index.js";
import { httpNode } from "../http/support.js";
import { Holder, TestAuthority } from "../support/certificates.js";
import { launchChromium, WITHOUT_CHROMIUM } from "../support/chromium.js";
import { cleanUp, hopmq } from "../support/processes.js";
import { CHAIN, RETAIL, serveNetwork } from "./served-network.js";

const MARKUP = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>`;

let browser: Browser;

async function serve(topology: string) {
  const network = await serveNetwork(topology);
  onTestFinished(() => network.close());
  return network;
}

/** The test fails if the page throws, breaks its own policy, or asks anything of another host. */
async function open(url: string, options: BrowserContextOptions = {}) {
  const page = await browser.newPage({
    viewport: { width: 1440, height: 900 },
    reducedMotion: "reduce",
    ...options,
  });
  const faults: string[] = [];
  page.on("pageerror", ({ message }) => faults.push(message));
  page.on(
    "console",
    (line) =>
      line.type() === "error" && !line.text().startsWith("Failed to load") && faults.push(line.text()),
  );
  page.on(
    "request",
    (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(request.url()),
  );
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return page;
}

function shows(page: Page, selector: string, hasText?: string | RegExp) {
  return page.locator(selector, { hasText }).first().waitFor({ state: "attached" });
}

async function tabTo(page: Page, selector: string) {
  await shows(page, selector);
  for (let presses = 0; (await page.locator(selector).and(page.locator(":focus")).count()) === 0; presses++) {
    expect(presses).toBeLessThan(40);
    await page.keyboard.press("Tab");
  }
}

async function issueToken(name: string, topology: string) {
  return (await hopmq(["token", "issue", name, "--topology", topology])).stdout.trim();
}

async function signIn(page: Page, token: string) {
  await page.getByLabel("Token").fill(token);
  await page.getByLabel("Token").press("Enter");
}

async function makeDeadLetters(client: Client, bodies: string[]) {
  for (const body of bodies) await client.send("orders", body);
  for await (const message of client.receive("orders", { limit: bodies.length }))
    await message.deadLetter(MARKUP);
}

describe.skipIf(WITHOUT_CHROMIUM)("the console in Chromium", () => {
  beforeAll(async () => void (browser = await launchChromium()));
  afterAll(() => browser.close());
  afterAll(cleanUp);

  test("the map follows an outage, its backlog and the rate at which that drains, and outlasts its own node", async () => {
    const network = await serve(CHAIN);
    const page = await open(network.url);
    await shows(page, "aside", "Nothing needs you");
    expect(await page.locator(".wire.up").count()).toBe(2);

    network.lines.cut("mq2", "mq3");
    const shop = await network.connect("mq1");
    await Promise.all(Array.from({ length: 250 }, (_, index) => shop.send("orders@mq3", `sale ${index}`)));
    await shows(page, ".label", "down · 250 waiting");
    await shows(page, "[data-node=mq3].away");
    await shows(page, ".troubles", "mq3");

    network.lines.heal("mq2", "mq3");
    await shows(page, '[data-link="mq2 mq3"].flowing');
    await shows(page, ".label", "250 queued");

    await network.site("mq1").stop();
    await shows(page, "[role=alert]", "This is how things stood at");
    await network.site("mq1").start();
    await shows(page, "header", "Live from mq1");
  });

  test("a queue of another node is graphed and peeked at, and what users wrote stays text", async () => {
    const network = await serve(CHAIN);
    const shop = await network.connect("mq1");
    const page = await open(`${network.url}/#/queues?at=mq3`);
    await shop.send("заказы@mq3", MARKUP, { headers: { note: MARKUP }, type: MARKUP });
    await shop.send("заказы@mq3", "pay \u202e001");
    await shop.send("заказы@mq3", Buffer.from([0xff, 0]));
    await page.getByRole("link", { name: "заказы" }).click();
    await shows(page, "figure", "now 3");
    await shows(page, "main", "no consumer");
    await shop.send("заказы@mq3", "fourth");
    await shows(page, "figure", "now 4");
    expect(await page.locator(".depth .line").getAttribute("d")).toMatch(/^M[\d.]+ 25\.0L.* 0\.0$/);

    await page.getByRole("button", { name: "Peek" }).click();
    await page.locator("summary").first().click();
    expect(await page.locator("pre").allTextContents()).toEqual([MARKUP, "pay \\u202e001", "fourth"]);
    await shows(page, "details[open] dd", `note: ${MARKUP}`);
    expect(await page.locator("main img, main script").count()).toBe(0);

    await page.goto(`${network.url}/#/queue?queue=${encodeURIComponent(MARKUP)}`);
    await shows(page, "h1", MARKUP);
    await shows(page, "[role=alert]", "<img");
    expect(await page.locator("main img, main script").count()).toBe(0);
    // Even a mistake in the console could not make markup of a string.
    page.removeAllListeners("console");
    await expect(page.evaluate(`document.body.innerHTML = "<b>"`)).rejects.toThrow("TrustedHTML");
  });

  test("dead letters at another node are found and retried with the keyboard alone", async () => {
    const network = await serve(CHAIN);
    const office = await network.connect("mq3");
    await makeDeadLetters(office, ["first", "second", "third"]);
    const page = await open(network.url);
    await tabTo(page, "#map");
    for (const node of ["mq1", "mq2", "mq3"]) {
      await page.keyboard.press("ArrowRight");
      await shows(page, `[data-node=${node}][aria-selected=true]`);
    }
    await tabTo(page, "aside a.button:text('Dead letters')");
    await page.keyboard.press("Enter");

    await tabTo(page, "li:has-text('second') button");
    await page.keyboard.press("Enter");
    await shows(page, "[role=status]", "Retried 1 message.");
    expect(await page.locator(".preview").allTextContents()).toEqual(["first", "third"]);

    await page.getByRole("button", { name: "Retry all" }).press("Enter");
    await shows(page, "button:focus", "Cancel");
    await page.keyboard.press("Shift+Tab");
    await page.keyboard.press("Enter");
    await shows(page, ".empty", "No dead letters here");
    const bodies = [];
    for await (const message of office.receive("orders", { limit: 3 }))
      bodies.push(await message.ack().then(() => message.text()));
    expect(bodies).toEqual(["second", "first", "third"]);
  });

  test("the theme follows the system until the reader chooses, and the choice is kept", async () => {
    const page = await open((await serve(CHAIN)).url, { colorScheme: "dark" });
    const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
    const dark = await background();
    await page.getByRole("button", { name: "Light theme" }).click();
    await page.reload();
    await page.getByRole("button", { name: "Dark theme" }).waitFor();
    expect([dark, await background()]).toEqual(["rgb(12, 14, 21)", "rgb(244, 245, 249)"]);
  });

  test("305 nodes are all in view with nothing on top of another, trouble is named, and routes are drawn", async () => {
    const network = await serve(RETAIL);
    await network.site("store-042").stop();
    const page = await open(network.url);
    await shows(page, ".figures", "304 of 305");
    await shows(page, ".label", "store-042");
    for (const hub of ["hq", "north", "east", "south", "west"])
      await shows(page, ".label", new RegExp(`^${hub}`));
    const map = (await page.locator("#map").boundingBox())!;
    const discs = await page
      .locator(".disc")
      .evaluateAll((all) => all.map((disc) => disc.getBoundingClientRect().toJSON() as DOMRect));
    const isClear = (a: DOMRect) => discs.every((b) => a === b || Math.hypot(a.x - b.x, a.y - b.y) > a.width);
    const isInView = ({ x, y, right, bottom }: DOMRect) =>
      x > map.x && y > map.y && right < map.x + map.width && bottom < map.y + map.height;
    expect(discs.filter((disc) => disc.width >= 7 && isClear(disc) && isInView(disc))).toHaveLength(305);

    const hops = () =>
      page.locator(".hop").evaluateAll((all) => all.map((hop) => hop.getAttribute("data-hop")));
    const ask = async (address: string) => {
      await page.getByLabel("Address").fill(address);
      await page.getByLabel("Address").press("Enter");
    };
    await page.getByLabel("Route from").selectOption("store-001");
    await ask("prices@store-300");
    await shows(page, "aside", "it can reach 1 node");
    expect(await hops()).toEqual(["store-001 north", "north hq", "hq west", "west store-300"]);
    await ask("topic:prices.all");
    await shows(page, "aside", "300 nodes, over 304 links. It would wait at 1 of them.");
    await ask("prices@stor-300");
    await shows(page, "aside [role=alert]", "Did you mean store-300?");

    await page.locator("[data-node=store-200]").click();
    // The keys zoom in on the chosen node, which the map learns of when it is next drawn.
    await shows(page, "[data-node=store-200][aria-selected=true]");
    expect(await page.locator(".label", { hasText: "store-199" }).count()).toBe(0);
    for (let presses = 0; presses < 4; presses++) await page.keyboard.press("+");
    await shows(page, ".label", "store-199");
  });

  test("with TLS it asks for a token even on loopback, and one that is no administrator's is told so", async () => {
    const authority = await TestAuthority.create();
    const { dir } = new Holder("mq1", await authority.issue("node", "mq1"), authority);
    const access = { clients: { ops: { admin: true }, shop: { send: ["orders@mq1"] } } };
    const { url, topology } = await httpNode({ top: { tls: { dir }, access } });
    const page = await open(url, { ignoreHTTPSErrors: true });
    await signIn(page, await issueToken("shop", topology));
    await shows(page, "[role=alert]", "shop");
    await signIn(page, await issueToken("ops", topology));
    await shows(page, "header", "Live from mq1");
  });

  test("by any name but loopback's it shows nothing until it has a token", async () => {
    const { url, topology } = await httpNode({ top: { access: { clients: { ops: { admin: true } } } } });
    const page = await open(url.replace("127.0.0.1", "console.test"));
    await signIn(page, "guess");
    await shows(page, "[role=alert]", "token");
    expect(await page.locator("body").textContent()).not.toContain("mq1");
    await signIn(page, await issueToken("ops", topology));
    await shows(page, "header", "Live from mq1");
    await page.getByRole("button", { name: "Sign out" }).click();
    await shows(page, "h1", "Sign in");
  });

  test.each(["stranger.test", "127.0.0.1"])(
    "a page at %s can neither call the node, read it nor frame it",
    async (host) => {
      const { url } = await httpNode();
      const site = createServer((_, response) =>
        response.setHeader("content-type", "text/html").end("<body>"),
      );
      onTestFinished(() => void site.close());
      await once(site.listen(0, "127.0.0.1"), "listening");
      const page = await browser.newPage();
      onTestFinished(() => page.close());
      await page.goto(`http://${host}:${(site.address() as AddressInfo).port}/`);

      const outcomes = await page.evaluate(async (node) => {
        const send = `${node}/v1/send/orders`;
        const load = (tag: string, src: string) =>
          new Promise<string>((resolve) => {
            const element = Object.assign(document.createElement(tag), { src });
            for (const event of ["load", "error"]) element.addEventListener(event, () => resolve(event));
            document.body.append(element);
          });
        const call = (target: string, options: RequestInit) =>
          fetch(target, options).then(
            ({ type }) => type,
            () => "error",
          );
        await call(send, { method: "POST", body: "blind", mode: "no-cors", referrerPolicy: "no-referrer" });
        await load("iframe", `${node}/`);
        return [
          await call(send, { method: "POST", body: "simple" }),
          await call(send, {
            method: "POST",
            body: "preflighted",
            headers: { authorization: "Bearer guess" },
          }),
          await call(`${node}/metrics`, {}),
          await load("script", `${node}/v1/queues`),
        ];
      }, url);
      expect(outcomes).toEqual(["error", "error", "error", "error"]);
      expect(await page.frames()[1]!.locator("script[src*=console]").count()).toBe(0);

      const answered = page.waitForResponse(`${url}/v1/send/orders`);
      await page.setContent(`<form method=post action="${url}/v1/send/orders"><button>Go</button></form>`);
      await page.getByRole("button").click();
      expect((await answered).status()).toBe(403);
      expect(await (await fetch(`${url}/v1/queues`)).text()).not.toContain("orders");
    },
  );

  test("a page whose name has been rebound to this machine is refused", async () => {
    const { url } = await httpNode();
    const page = await open(url.replace("127.0.0.1", "rebound.test"));
    const statuses = await page.evaluate(async () => {
      const answers = [fetch("/metrics"), fetch("/v1/send/orders", { method: "POST", body: "rebound" })];
      return (await Promise.all(answers)).map(({ status }) => status);
    });
    expect(statuses).toEqual([401, 401]);
  });
});
