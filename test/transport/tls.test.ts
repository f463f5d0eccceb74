import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { connect as connectTls } from "node:tls";
import { Client, credentials as stock, status } from "@grpc/grpc-js";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import type { Made } from "../../src/cli/certificates/x509.js";
import { loadSecurity } from "../../src/client/tls.js";
import type { TlsOptions } from "../../src/client/tls.js";
import { MessagingService } from "../../src/gen/hopmq/v1/messaging_pb.js";
import { systemClock } from "../../src/model/clock.js";
import { silentLog } from "../../src/model/log.js";
import { dialGrpc } from "../../src/transport/grpc-dial.js";
import { listenGrpc } from "../../src/transport/grpc-listen.js";
import type { ListenOptions } from "../../src/transport/grpc-listen.js";
import { asBuffer, pathOf } from "../../src/transport/grpc-pipe.js";
import type { Party, Pipe } from "../../src/transport/network.js";
import { shakeHands } from "../../src/transport/tls/handshake.js";
import type { DialSecurity } from "../../src/transport/tls/handshake.js";
import {
  expiryWarner,
  loadNodeCredentials,
  watchOwnCertificate,
} from "../../src/transport/tls/node-credentials.js";
import { RevocationList } from "../../src/transport/tls/revocations.js";
import { DAY_MS, Holder, TestAuthority } from "../support/certificates.js";
import { steppedClock } from "../support/stepped-clock.js";

const host = "127.0.0.1";
const method = MessagingService.method.send;
const until = (check: () => unknown) => vi.waitFor(check, { timeout: 20_000, interval: 5 });

const ours = await TestAuthority.create("ours");
const theirs = await TestAuthority.create("theirs");
const hqPair = await ours.issue("node", "hq");
const tillPair = await ours.issue("client", "till");

const hqWith = (pair = hqPair) => new Holder("hq", pair, ours);
const tillWith = (pair = tillPair) => new Holder("till", pair, ours);
const derOf = (pem: string) => Buffer.from(pem.replace(/-.*-/g, ""), "base64");
const hasLogged = ({ logged }: { logged: string[] }, words: RegExp) =>
  until(() => expect(logged).toContainEqual(expect.stringMatching(words)));

/** A listener that echoes. `callers` has everybody who reached its door. */
async function serve(holder: Holder, options: ListenOptions = {}, plain = false) {
  const callers: Party[] = [];
  const accept = (pipe: Pipe) => {
    callers.push(pipe.party);
    pipe.listen({ frame: (frame) => pipe.write(frame), ended() {} });
  };
  const security = plain ? {} : { credentials: await holder.load() };
  const listener = await listenGrpc({ host, port: 0 }, [{ method, accept }], {
    ...security,
    log: holder.log,
    ...options,
  });
  onTestFinished(() => listener.close());
  return { port: listener.endpoint.port, callers, ...security };
}

function dial({ port }: { port: number }, security?: DialSecurity) {
  const pipe = dialGrpc({ host, port }, method, security);
  onTestFinished(() => pipe.end());
  let heard = (_outcome: string) => {};
  const ended = new Promise<string>((resolve) =>
    pipe.listen({ frame: () => heard("echo"), ended: ({ code, message }) => resolve(`${code}: ${message}`) }),
  );
  /** "echo", or why the call has ended. */
  const ask = () => {
    pipe.write(Buffer.from("hello"));
    return Promise.race([ended, new Promise<string>((resolve) => (heard = resolve))]);
  };
  return { pipe, ended, ask };
}

const dialAs = async (holder: Holder, server: { port: number }) =>
  dial(server, { credentials: await holder.load() });

describe("a handshake", () => {
  test("tells each end who the other is, in any script", async () => {
    const server = await serve(new Holder("склад", await ours.issue("node", "склад"), ours));
    const call = await dialAs(tillWith(), server);
    expect(await call.ask()).toBe("echo");
    expect(call.pipe.party).toEqual({ identity: { kind: "node", name: "склад" }, loopback: true });
    expect(server.callers).toEqual([{ identity: { kind: "client", name: "till" }, loopback: true }]);
  });

  const FLAWS: [string, (kind: "node" | "client", name: string) => Promise<Made>, RegExp][] = [
    ["has expired", (kind, name) => ours.issue(kind, name, { inDays: -9, days: 2 }), /it expired at 2/],
    ["is from the future", (kind, name) => ours.issue(kind, name, { inDays: 9 }), /clock is probably behind/],
    ["is from another authority", (kind, name) => theirs.issue(kind, name), /unknown authority, "theirs"/],
    [
      "is from an authority that only has our name",
      async (kind, name) => (await TestAuthority.create("ours")).issue(kind, name),
      /unknown authority, "ours"/,
    ],
  ];

  test.each(FLAWS)("says at both ends that the caller's certificate %s", async (_, issue, why) => {
    const hq = hqWith();
    const server = await serve(hq);
    const outcome = await (await dialAs(tillWith(await issue("client", "till")), server)).ask();
    expect(outcome).toMatch(/^BAD_CERTIFICATE: The certificate of the client till is refused by the node hq/);
    expect(outcome).toMatch(why);
    await hasLogged(hq, why);
    expect(server.callers).toEqual([]);
  });

  test.each(FLAWS)("says at both ends that the node's certificate %s", async (_, issue, why) => {
    const hq = hqWith(await issue("node", "hq"));
    const server = await serve(hq);
    const outcome = await (await dialAs(tillWith(), server)).ask();
    expect(outcome).toMatch(/^BAD_CERTIFICATE: The certificate of the node hq is refused by the client till/);
    expect(outcome).toMatch(why);
    await hasLogged(hq, why);
    expect(server.callers).toEqual([]);
  });

  test("fails if another node answers than the one that was meant", async () => {
    const hq = hqWith();
    const server = await serve(hq);
    const credentials = await tillWith().load();
    expect(await dial(server, { credentials, nodes: ["north"] }).ask()).toMatch(/wrong name, for north/);
    await hasLogged(hq, /wrong name, for north/);
    expect(await dial(server, { credentials, nodes: ["north", "hq"] }).ask()).toBe("echo");
  });

  test("fails, unless a node is named, if the certificate does not list the host that was dialled", async () => {
    const { port } = await serve(hqWith());
    const credentials = await tillWith().load();
    // The line always leads to hq, whatever the caller meant to reach.
    const meaning = async (meant: string, nodes?: string[]) => {
      const socket = connect(port, host);
      onTestFinished(() => void socket.destroy());
      await once(socket, "connect");
      return (await shakeHands(socket, { host: meant, port }, { credentials, nodes })).peer.identity.name;
    };
    await expect(meaning("north.example")).rejects.toThrow(/does not list the host north.example.*tls.node/);
    await expect(meaning("192.0.2.1")).rejects.toThrow(/does not list the host 192.0.2.1/);
    expect([await meaning("HQ"), await meaning("localhost"), await meaning("proxy.example", ["hq"])]).toEqual(
      ["hq", "hq", "hq"],
    );
  });

  test("fails if a client's certificate answers", async () => {
    const server = await serve(hqWith(await ours.issue("client", "hq")));
    expect(await (await dialAs(tillWith(), server)).ask()).toMatch(/^BAD_CERTIFICATE: .*the client hq/);
    expect(server.callers).toEqual([]);
  });

  test("says at both ends that only one of them speaks TLS", async () => {
    const [secure, plain] = [hqWith(), hqWith()];
    const server = await serve(secure);
    expect(await dial(server).ask()).toMatch(/^REFUSED: The node takes only TLS/);
    await hasLogged(secure, /was called in plain text/);
    expect(server.callers).toEqual([]);

    const call = await dialAs(tillWith(), await serve(plain, {}, true));
    expect(await call.ask()).toMatch(/^REFUSED: .* answered in plain text/);
    await hasLogged(plain, /lacks "tls:"/);
  });

  test("works with a stock gRPC client, which is told if it shows no certificate", async () => {
    const { port } = await serve(hqWith());
    const ask = (...pair: Buffer[]) => {
      const security = stock.createSsl(Buffer.from(ours.signer.certificate.toString()), ...pair);
      const options = { "grpc.enable_http_proxy": 0, "grpc.ssl_target_name_override": "hq" };
      const client = new Client(`${host}:${port}`, security, options);
      const call = client.makeBidiStreamRequest(pathOf(method), asBuffer, asBuffer).on("error", () => {});
      onTestFinished(() => [call.cancel(), client.close()][0]);
      call.write(Buffer.from("hello"));
      return once(call, "data");
    };
    expect(String(await ask(Buffer.from(tillPair.key), Buffer.from(tillPair.certificate)))).toBe("hello");
    await expect(ask()).rejects.toMatchObject({
      code: status.UNAUTHENTICATED,
      details: expect.stringMatching(/showed no certificate/),
    });
  });
});

describe("connections that have not proved who they are", () => {
  const open = async (port: number, firstBytes = "") => {
    const socket = connect(port, host).on("error", () => {});
    onTestFinished(() => void socket.destroy());
    await once(socket.resume(), "connect");
    socket.write(firstBytes);
    return socket;
  };

  test("are cut when their time is up, however far they got, and others are not", async () => {
    const hq = hqWith();
    const credentials = await tillWith().load();
    const server = await serve(hq, { handshakeMs: 400 });
    let call = dial(server, { credentials });
    // On a busy machine even a good caller may be late.
    while ((await call.ask()) !== "echo") call = dial(server, { credentials });
    const refused = connectTls({ host, port: server.port, ca: credentials.tlsOptions.ca, servername: "hq" });
    const sockets = [
      refused.on("error", () => {}).resume(),
      await open(server.port),
      await open(server.port, "\x16\x03"),
    ];
    await until(() => expect(sockets.map(({ destroyed }) => destroyed)).toEqual([true, true, true]));
    await hasLogged(hq, /did not finish its handshake within 400ms/);
    expect(await call.ask()).toBe("echo");
  });

  test("are bounded in number, and cannot keep out a caller with a certificate", async () => {
    const server = await serve(hqWith(), { maxHandshakes: 3, handshakeMs: 60_000 });
    const sockets = [];
    for (let count = 0; count < 5; count++) sockets.push(await open(server.port));
    expect(await (await dialAs(tillWith(), server)).ask()).toBe("echo");
    const cut = [true, true, true, false, false];
    await until(() => expect(sockets.map(({ destroyed }) => destroyed)).toEqual(cut));
  });

  test("wait their turn if too many have failed in a second, but not for those that succeed", async () => {
    const hq = hqWith();
    const server = await serve(hq, { handshakeRate: 1 });
    const credentials = await tillWith().load();
    const turns = vi.spyOn(systemClock, "after");
    onTestFinished(() => turns.mockRestore());
    // While this holds, no turn runs out.
    turns.mockReturnValue(() => {});
    for (let count = 0; count < 3; count++) expect(await dial(server, { credentials }).ask()).toBe("echo");
    turns.mockRestore();

    const startedAt = performance.now();
    await open(server.port, "\x16 is not a record of TLS");
    await hasLogged(hq, /Its TLS handshake failed/);
    expect(await dial(server, { credentials }).ask()).toBe("echo");
    expect(performance.now() - startedAt).toBeGreaterThan(950);
  });

  test("cost only themselves if they send nonsense", async () => {
    const hq = hqWith();
    const server = await serve(hq);
    for (const nonsense of ["\x16 is not a record of TLS", "GET / HTTP/1.1\r\nHost: hq.example\r\n\r\n"]) {
      const socket = await open(server.port, nonsense);
      await until(() => expect(socket.destroyed).toBe(true));
    }
    await hasLogged(hq, /Its TLS handshake failed: wrong version number\./);
    expect(await (await dialAs(tillWith(), server)).ask()).toBe("echo");
  });
});

describe("files that change", () => {
  test("give new connections the new certificate, and leave open ones alone", async () => {
    const [hq, till] = [hqWith(), tillWith()];
    const server = await serve(hq);
    const earlier = await dialAs(till, server);
    await earlier.ask();
    const renewed = await ours.issue("node", "hq");
    hq.hold(renewed);
    await hasLogged(hq, /Reloaded the certificate/);
    const shown: string[] = [];
    const met: DialSecurity["met"] = ({ chain }) => void shown.push(chain[0].toString());
    expect(await dial(server, { credentials: await till.load(), met }).ask()).toBe("echo");
    expect(shown).toEqual([renewed.certificate]);
    expect(await earlier.ask()).toBe("echo");
  });

  test.each<[string, (hq: Holder) => unknown, RegExp]>([
    ["another key", (hq) => hq.write("hq.key", tillPair.key), /hq.key: it does not match/],
    ["half a certificate", (hq) => hq.write("hq.crt", hqPair.certificate.slice(0, 200)), /cut short/],
    ["another name", async (hq) => hq.hold(await ours.issue("node", "north")), /not the node hq/],
    ["a client's pair", async (hq) => hq.hold(await ours.issue("client", "hq")), /serverAuth/],
    ["a foreign pair", async (hq) => hq.hold(await theirs.issue("node", "hq")), /unknown authority/],
    ["an expired pair", async (hq) => hq.hold(await ours.issue("node", "hq", { days: -0.5 })), /expired/],
    ["an empty ca.crt", (hq) => hq.write("ca.crt", ""), /ca.crt: it has no line/],
  ])("are refused if they hold %s", async (_, spoil, why) => {
    const hq = hqWith();
    const server = await serve(hq);
    await spoil(hq);
    await hasLogged(hq, new RegExp(`${why.source}.* The old one is kept`));
    expect(await (await dialAs(tillWith(), server)).ask()).toBe("echo");
    expect(server.credentials!.pair.chain.join()).toBe(hqPair.certificate);
  });

  test("end the sessions of a revoked caller and no others, even beside a bad key", async () => {
    const [hq, till] = [hqWith(), tillWith()];
    const server = await serve(hq);
    const revoked = await dialAs(till, server);
    const namesake = await dialAs(tillWith(await ours.issue("client", "till")), server);
    await Promise.all([revoked.ask(), namesake.ask()]);
    hq.write("hq.key", "");
    hq.write("ca.crl", (await theirs.revoking()) + (await ours.revoking(tillPair)));
    expect(await revoked.ended).toMatch(/has been revoked/);
    await hasLogged(hq, /Ended a connection.*the client till.*revoked/);
    expect(await namesake.ask()).toBe("echo");

    hq.write("ca.crl", "-----BEGIN X509 CRL-----\nMIIB");
    await hasLogged(hq, /ca.crl: it is cut short/);
    expect(await (await dialAs(till, server)).ask()).toMatch(/^BAD_CERTIFICATE: .*revoked/);
  });

  test("end a session with a revoked node from the dialler's side", async () => {
    const till = tillWith();
    const call = await dialAs(till, await serve(hqWith()));
    await call.ask();
    till.write("ca.crl", await ours.revoking(hqPair));
    expect(await call.ended).toMatch(/the node hq is refused by the client till: it has been revoked/);
  });

  test("let one authority take over from another", async () => {
    const [hq, till] = [hqWith(), new Holder("till", tillPair, ours, theirs)];
    const server = await serve(hq);
    const credentials = await till.load();
    hq.trust(ours, theirs);
    hq.hold(await theirs.issue("node", "hq"));
    await hasLogged(hq, /Reloaded the certificate/);
    const old = dial(server, { credentials });
    expect(await old.ask()).toBe("echo");

    till.hold(await theirs.issue("client", "till"));
    hq.trust(theirs);
    expect(await old.ended).toMatch(/^UNREACHABLE: .*unknown authority, "ours"/);
    expect(await dial(server, { credentials }).ask()).toBe("echo");
  });
});

test("a connection ends when the certificate of either end expires", async () => {
  const expiresAt = Date.now() + DAY_MS;
  const [hq, till] = [
    await ours.issue("node", "hq", { days: 1 }),
    await ours.issue("client", "till", { days: 1 }),
  ];
  const servers = [await serve(hqWith()), await serve(hqWith(hq))] as const;
  // Only our own check sees this clock, so OpenSSL accepts them however long the handshakes take.
  const clock = vi.spyOn(Date, "now").mockReturnValue(expiresAt - 1000);
  onTestFinished(() => clock.mockRestore());
  const calls = [await dialAs(tillWith(till), servers[0]), await dialAs(tillWith(), servers[1])];
  const lasting = await dialAs(tillWith(), servers[0]);
  expect(await Promise.all(calls.map(({ ended }) => ended))).toEqual([
    expect.stringMatching(/^UNREACHABLE: The certificate that the client till connected with expired/),
    expect.stringMatching(/^UNREACHABLE: The certificate that the node hq connected with expired/),
  ]);
  expect(await lasting.ask()).toBe("echo");
});

describe("a revocation list from a neighbour", () => {
  test("counts only if a trusted authority has signed it", async () => {
    const credentials = await hqWith().load();
    const genuine = derOf(await ours.revoking(tillPair));
    const namesake = await TestAuthority.create("ours");
    const altered = Buffer.from(genuine);
    altered[genuine.indexOf(new X509Certificate(tillPair.certificate).serialNumber, 0, "hex") + 5]! ^= 1;
    const others = [
      derOf(await namesake.revoking(tillPair)),
      altered,
      derOf(tillPair.certificate),
      Buffer.alloc(0),
    ];
    expect(others.map((list) => credentials.heed(list))).toEqual([false, false, false, false]);
    expect(credentials.trust.revocations.size).toBe(0);
    expect(credentials.heed(genuine)).toBe(true);
    expect(credentials.trust.revocations.has(new X509Certificate(tillPair.certificate))).toBe(true);
  });

  test("is undone by no older list, and ends with its authority", async () => {
    const hq = hqWith();
    const credentials = await hq.load();
    const [older, newer] = [await ours.revoking(tillPair), await ours.revoking(tillPair, hqPair)];
    for (const list of [older, newer, older]) credentials.heed(derOf(list));
    hq.write("ca.crl", older);
    await credentials.refresh();
    expect(credentials.trust.signedLists.map(({ der }) => der)).toEqual([derOf(newer)]);
    hq.trust(theirs);
    await credentials.refresh();
    expect([credentials.trust.signedLists, credentials.trust.revocations.size]).toEqual([[], 1]);
  });
});

describe("a node", () => {
  test("does not start with files that can never work, but does with a certificate that is out of date", async () => {
    const load = async (pair: Promise<Made>) => loadNodeCredentials(hqWith(await pair).dir, "hq", silentLog);
    await expect(load(ours.issue("node", "north"))).rejects.toThrow(/names the node north, not the node hq/);
    await expect(load(ours.issue("client", "hq"))).rejects.toThrow(/names the client hq, not the node hq/);
    await expect(load(theirs.issue("node", "hq"))).rejects.toThrow(/unknown authority/);
    await expect(load(ours.issue("node", "hq", { inDays: 9 }))).resolves.toBeDefined();
  });

  test("warns daily from 30 days before its own certificate, its authority's or a caller's expires", async () => {
    const authority = await TestAuthority.create("brief", 33);
    const pair = await authority.issue("node", "hq", { days: 31.5 });
    const hq = new Holder("hq", pair, authority);
    const stepped = steppedClock();
    const offsetMs = Date.now() - stepped.now();
    const clock = { ...stepped, wall: () => stepped.now() + offsetMs };
    onTestFinished(watchOwnCertificate(await hq.load(), clock, hq.log));
    const loggedWithin = async (days: number) => {
      await stepped.pass(days * DAY_MS);
      return hq.logged.splice(0).map((line) => line.replace(/^The certificate of | expires in .*/g, ""));
    };
    expect(await loggedWithin(1.1)).toEqual([]);
    expect(await loggedWithin(2)).toEqual(["the node hq", "the node hq", 'the authority "brief"']);

    const warn = expiryWarner(clock, hq.log);
    for (const { certificate } of [pair, pair, tillPair]) warn(new X509Certificate(certificate));
    expect(await loggedWithin(0)).toEqual(["the node hq"]);
    expect((await loggedWithin(29)).at(-1)).toMatch(/^Others will refuse .* it expired/);
  });
});

test.each([
  [true, /tls must be an object/],
  [{ dir: "certs" }, /tls.identity must be a string/],
  [{ dir: "certs", identity: "../till" }, /not a valid client name/],
  [{ dir: "certs", identity: "till", nodes: ["hq"] }, /Did you mean node/],
  [{ dir: "certs", identity: "till", node: [] }, /tls.node is an empty list/],
  [{ dir: "no-such-directory", identity: "till" }, /ca.crt: there is no such file/],
])("the library refuses the option tls: %j", async (tls, why) => {
  await expect(loadSecurity(tls as TlsOptions)).rejects.toThrow(why);
});

test("a revocation list that is cut anywhere is refused", async () => {
  const der = derOf(await ours.revoking(hqPair, tillPair));
  expect(new RevocationList(der).keys.size).toBe(2);
  for (let length = 0; length < der.length; length++)
    expect(() => new RevocationList(der.subarray(0, length))).toThrow("not well formed");
});
