import { spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { ROOT, sh, Shell } from "../package/shell.js";
import { Namespaces } from "../support/namespaces.js";
import { cleanUp, MAIN, tempDirectory, until } from "../support/processes.js";

afterAll(cleanUp);

const GUIDE = readFileSync(join(ROOT, "docs/deploying.md"), "utf8").replaceAll("7400", "7655");
const NODES = ["hq", "store-001"];
const FILE = "--topology /etc/hopmq/hopmq.yaml";

const lacks = (program: string) => !process.env.CI && spawnSync(program, ["--version"]).error !== undefined;

/**
 * Stands in for what a namespace does not set apart. The user hopmq is nobody, npm copies what it has installed from the
 * tarball before, and systemctl carries out the lines of the installed unit.
 */
const HOST = String.raw`
  useradd() { :; }
  npm() { if [ $1 = root ]; then echo $HERE/usr/lib/node_modules; else test -f $3 && cp -alf $HERE/../installed/. $HERE/usr; fi; }
  unit() { sed -nE "/^$1=/ { s///; s|%i|$NODE|g; s# (/etc|/var)/# $HERE\1/#g; p }" $HERE/etc/systemd/system/hopmq@.service; }
  systemctl() {
    case $1 in
      enable | start)
        install -d -o nobody -m $(unit StateDirectoryMode) $HERE/var/lib/$(unit StateDirectory)
        setpriv --reuid nobody --regid $(id -g nobody) --clear-groups --no-new-privs $(unit ExecStart) > $HERE/log 2>&1 &
        echo $! > $HERE/pid
        until grep -qs "is listening" $HERE/log; do running || { cat $HERE/log >&2; return 1; }; sleep 0.05; done;;
      reload) MAINPID=$(< $HERE/pid) sh -c "$(unit ExecReload)";;
      stop) kill $(< $HERE/pid); while running; do sleep 0.05; done; grep -q "has stopped" $HERE/log; rm $HERE/log;;
    esac
  }
  running() { grep -qs "^State:.[^Z]" /proc/$(< $HERE/pid)/status; }
`;

function blocksUnder(heading: string, language: string) {
  const section = GUIDE.split("\n## ").find((text) => text.startsWith(`${heading}\n`))!;
  return Array.from(
    section.matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, "gm")),
    ([, text]) => text!,
  );
}

test.skipIf(lacks("systemd-analyze"))("systemd finds nothing to say of the unit", () => {
  const file = join(tempDirectory(), "hopmq@store-042.service");
  const unit = readFileSync(join(ROOT, "docs/examples/deploy/hopmq@.service"), "utf8");
  const verify = (text: string) => {
    writeFileSync(file, text.replace("ExecStart=hopmq ", `ExecStart=${MAIN} `));
    const { status, stdout, stderr } = spawnSync("systemd-analyze", ["verify", "--man=no", file], {
      encoding: "utf8",
    });
    return { status, said: stdout + stderr };
  };
  expect(verify(unit)).toEqual({ status: 0, said: "" });
  expect(verify(unit.replace("RestartSec", "RestartSecs")).said).toContain("RestartSecs");
});

test.skipIf(lacks("nft"))(
  "the guide leads to a hub behind a firewall and a shop behind NAT",
  async (context) => {
    const net = new Namespaces(context, ["desk", "router", ...NODES]);
    const world = tempDirectory();
    chmodSync(world, 0o755);
    const tarball = (await sh(`npm pack --silent --pack-destination '${world}'`, ROOT)).trim();
    await sh(`npm install --global --prefix '${world}/installed' ./${tarball}`, world);

    let scripts = 0;
    const begin = (host: string, commands: string) => {
      const here = join(world, host);
      const script = join(world, `script-${scripts++}`);
      const typed = commands
        .replace(/ (\/etc|\/var)\//g, ` ${here}$1/`)
        .replace(/(-o|-u) hopmq/g, "$1 nobody");
      // The mount is seen only by this command.
      writeFileSync(
        script,
        `mount --bind ${here}/etc/hosts /etc/hosts\nPATH=${here}/usr/bin:$PATH\n${HOST}\n${typed}`,
      );
      const cwd = NODES.includes(host) ? join(world, "desk/kits", host) : here;
      return new Shell(`ip netns exec ${net.nameOf(host)} bash -e ${script}`, cwd, { HERE: here, NODE: host })
        .ended;
    };
    const at = async (host: string, commands: string) => {
      const { status, stdout, stderr } = await begin(host, commands);
      expect(status, `${commands}\n${stdout}${stderr}`).toBe(0);
      return stdout;
    };
    const follow = async (heading: string) => {
      let printed = "";
      for (const block of blocksUnder(heading, "sh")) {
        const place = /^# at (?:the )?(.*)/.exec(block)![1]!;
        for (const host of place === "each host" ? NODES : [place]) printed += await at(host, block);
      }
      return printed;
    };
    const doctorAtShop = async () => (await begin("store-001", blocksUnder("Check it", "sh")[0]!)).stdout;
    const untilLinked = () =>
      until(async () => / up /.test(await at("hq", `hopmq ${FILE} -n hq link list`)), 60_000);

    for (const host of ["desk", "router", ...NODES]) {
      mkdirSync(join(world, host, "etc/systemd/system"), { recursive: true });
      writeFileSync(join(world, host, "etc/hosts"), "127.0.0.1 localhost\n203.0.113.10 hq.example\n");
    }
    net.wire("hq", "203.0.113.10", "router", "203.0.113.20");
    net.wire("hq", "198.51.100.1", "desk", "198.51.100.2");
    net.wire("router", "192.0.2.1", "store-001", "192.0.2.2");
    net.ip("desk", "route add default via 198.51.100.1");
    net.ip("store-001", "route add default via 192.0.2.1");
    // The hub has no route to the shop, so only NAT can bring its answers back.
    await at(
      "router",
      `echo 1 > /proc/sys/net/ipv4/ip_forward
     nft 'add table ip nat; add chain ip nat out { type nat hook postrouting priority 100; }; add rule ip nat out oifname "to-hq" masquerade'`,
    );

    writeFileSync(join(world, "desk/hopmq.yaml"), blocksUnder("Describe the network", "yaml")[0]!);
    await at("desk", `cp ../${tarball} . && npm install --global ./${tarball}`);
    await follow("Make the certificates");
    await follow("Open the firewall");
    await follow("Install");
    await untilLinked();
    const checked = await follow("Check it");
    expect(checked.match(/^Nothing is wrong with .*|^first sale$/gm)).toEqual([
      "Nothing is wrong with hq.",
      "Nothing is wrong with store-001.",
      "first sale",
      "Nothing is wrong with store-001.",
    ]);

    const topology = join(world, "hq/etc/hopmq/hopmq.yaml");
    writeFileSync(
      topology,
      readFileSync(topology, "utf8").replace("hq: { address", "hq: { queues: { returns: {} }, address"),
    );
    await follow("Change the topology");
    await until(async () =>
      (await begin("hq", `hopmq ${FILE} -n hq queue list`)).stdout.includes("returns@hq"),
    );

    // A firewall that drops the port, and then a directory that root has used. The shop is stopped, as when people phone.
    await at("hq", "nft insert rule inet hopmq input iifname to-router drop");
    await at(
      "store-001",
      `seq 500 | hopmq ${FILE} -n store-001 send sales@hq --lines\nsystemctl stop\nchown root /var/lib/hopmq/store-001/CURRENT`,
    );
    const said = await doctorAtShop();
    expect(said).toMatch(
      /hq did not answer within 5 seconds\.\n +To do: .*firewall blocks port 7655 of hq\.example/,
    );
    expect(said).toMatch(/CURRENT belongs to root.*\n +To do: .*chown/);
    await at("store-001", "chown -R nobody /var/lib/hopmq/store-001\nchmod 500 /var/lib/hopmq/store-001");
    await at("hq", "nft insert rule inet hopmq input iifname to-router reject");
    expect(await doctorAtShop()).toMatch(/is not writable.*\n +To do: Let this user write there/);

    await at("store-001", "systemctl start");
    await follow("Upgrade");
    await at("hq", "nft delete table inet hopmq");
    await follow("Open the firewall");
    const received = await at("hq", `hopmq ${FILE} -n hq receive sales --count 500 --wait 60s`);
    expect(received).toBe(Array.from({ length: 500 }, (_, index) => `${index + 1}\n`).join(""));
  },
);
