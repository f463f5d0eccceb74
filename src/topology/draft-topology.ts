import {
  checkAddressesDiffer,
  checkAnnounceable,
  checkLoopbackOnly,
  checkNamesDiffer,
  checkPatternCount,
  checkStoresEncrypted,
} from "./check-nodes.js";
import { expressionCompiler } from "./compile-expressions.js";
import { type DeclaredNode, declareNodes } from "./declare-nodes.js";
import { digestOf } from "./digest.js";
import { MAX_FILE_BYTES } from "./limits.js";
import { parseElements } from "./parse-elements.js";
import { type Problems, START_OF_FILE } from "./problems.js";
import { readSettings, type Written } from "./read-settings.js";
import { TOO_LARGE } from "./read-text.js";
import { resolveAccess } from "./resolve-access.js";
import { resolveAddresses } from "./resolve-addresses.js";
import { resolveLinks } from "./resolve-links.js";
import { resolveNode } from "./resolve-nodes.js";
import { resolveSchedules } from "./resolve-schedules.js";
import { resolveTls } from "./resolve-tls.js";
import { fileSchema } from "./schema.js";
import type { Topology } from "./topology.js";

/** As much of a topology as could be read. It is fit to run only if no problem was found. */
export interface Draft {
  readonly topology: Topology;
  readonly file: Written<typeof fileSchema>;
  readonly declared: ReadonlyMap<string, DeclaredNode>;
}

/** Makes every check that needs no routing. Whenever it returns nothing, it has added a problem. */
export function draftTopology(text: string, problems: Problems): Draft | undefined {
  if (text.length > MAX_FILE_BYTES) {
    problems.add(START_OF_FILE, ...TOO_LARGE);
    return undefined;
  }
  const root = parseElements(text, problems);
  const file = root && readSettings(fileSchema, root, problems);
  const declared = file?.nodes && declareNodes(file, problems);
  if (!root || !file || !declared || !checkPatternCount(declared.values(), problems)) return undefined;
  if (declared.size === 0 && problems.list().length === 0) {
    problems.add(
      START_OF_FILE,
      "The topology has no nodes.",
      'Add one under nodes, such as "mq1: { address: 127.0.0.1:7400 }".',
    );
  }

  const insecure = file.insecure?.value ?? false;
  checkNamesDiffer(declared.values(), problems);
  checkAddressesDiffer(declared.values(), problems);
  if (!insecure && !("tls" in file)) checkLoopbackOnly(declared.values(), problems);
  if (!insecure) checkStoresEncrypted(declared.values(), problems);

  const compile = expressionCompiler(problems);
  const nodes = new Map(Array.from(declared, ([name, node]) => [name, resolveNode(node, compile, problems)]));
  const routing = file.routing?.value ?? "static";
  if (routing === "auto") checkAnnounceable(declared.values(), nodes, problems);
  const links = resolveLinks(file.links ?? [], declared, problems);
  const known = routing === "auto" ? undefined : declared;
  const addresses = resolveAddresses(file, known, compile, problems);
  const schedules = resolveSchedules(file.schedules ?? [], known, problems);
  const access =
    file.access && resolveAccess(file.access, { nodes: known, rules: addresses.rules }, problems);
  return (
    links && {
      file,
      declared,
      topology: {
        network: file.network?.value ?? "",
        digest: digestOf(root),
        text: () => text,
        tls: resolveTls(file, problems),
        insecure,
        routing,
        nodes,
        links,
        schedules,
        access,
        ...addresses,
      },
    }
  );
}
