// If one of these fails, read "When a guard fails" in docs/compatibility.md before you rewrite its snapshot.
import { readFileSync } from "node:fs";
import type { Argument, Command, Option } from "commander";
import { expect, test } from "vitest";
import { exitStatusOf } from "../../src/cli/exit-status.js";
import { createProgram } from "../../src/cli/program.js";
import { ERROR_CODES, HopmqError } from "../../src/model/errors.js";
import { OPENAPI } from "../../src/server/http/openapi.js";
import { failure } from "../../src/server/http/reply.js";
import { routesOf } from "../../src/server/http/routes.js";
import { writeStatus } from "../../src/transport/grpc-status.js";
import { exportedTypes } from "./exported-types.js";

/** Each fact is a line of its own, in a sorted file, so that a diff shows a broken promise as a line that has gone. */
async function expectFrozen(name: string, facts: string[]) {
  await expect(`${[...new Set(facts)].sort().join("\n")}\n`).toMatchFileSnapshot(`surface/${name}.txt`);
}

function fact(...words: unknown[]) {
  return words.filter(Boolean).join(" ");
}

test("the exported types", async () => {
  await expect(await exportedTypes()).toMatchFileSnapshot("surface/types.txt");
});

test("the commands and flags", () => expectFrozen("commands", commandFacts(createProgram(), "hopmq")));

function commandFacts(command: Command, path: string): string[] {
  const values = ({ argChoices, defaultValue }: Argument | Option) =>
    fact(argChoices?.join("|"), defaultValue !== undefined && `default=${JSON.stringify(defaultValue)}`);
  const usage = command.registeredArguments.map((argument) => {
    const name = `${argument.name()}${argument.variadic ? "..." : ""}`;
    return fact(argument.required ? `<${name}>` : `[${name}]`, values(argument));
  });
  return [
    fact(path, ...usage),
    ...command.aliases().map((alias) => fact(path, `alias=${alias}`)),
    ...command.options.map((option) =>
      fact(
        path,
        option.flags,
        option.mandatory && "required",
        values(option),
        option.envVar && `env=${option.envVar}`,
      ),
    ),
    ...command.commands.flatMap((child) => commandFacts(child, `${path} ${child.name()}`)),
  ];
}

test("the HTTP routes, with their parameters, headers and bodies", () => {
  const routes = routesOf().filter(({ path }) => !path.startsWith("/console/"));
  const described = Object.entries<object>(OPENAPI.paths).flatMap(([path, operations]) =>
    Object.entries(operations).flatMap(([method, each]) =>
      operationFacts(`${method.toUpperCase()} ${path}`, each),
    ),
  );
  const shapes = Object.entries<Schema>(OPENAPI.components.schemas).flatMap(([name, each]) =>
    schemaFacts(name, each),
  );
  return expectFrozen("http", [
    ...routes.map(({ method, path }) => fact(method, path)),
    ...described,
    ...shapes,
  ]);
});

interface Payload {
  headers?: object;
  content?: Record<string, { schema?: Schema }>;
}

interface Operation {
  parameters?: { in: string; name: string; required?: boolean }[];
  requestBody?: Payload;
  responses: Record<string, Payload>;
}

function operationFacts(route: string, { parameters = [], requestBody = {}, responses }: Operation) {
  const payloadFacts = (place: string, { headers = {}, content = {} }: Payload) => [
    ...Object.keys(headers).map((name) => fact(place, "header", name)),
    ...Object.entries(content).flatMap(([type, { schema = {} }]) => schemaFacts(fact(place, type), schema)),
  ];
  return [
    ...parameters.map((each) => fact(route, "takes", each.in, each.name, each.required && "required")),
    ...payloadFacts(fact(route, "takes"), requestBody),
    ...Object.entries(responses).flatMap(([status, response]) => [
      fact(route, "answers", status),
      ...payloadFacts(fact(route, "answers", status), response),
    ]),
  ];
}

test("the keys of a topology", () => {
  const schema = JSON.parse(readFileSync(new URL("../../topology/schema.json", import.meta.url), "utf8"));
  return expectFrozen("topology", schemaFacts("$", schema));
});

interface Schema {
  $ref?: string;
  type?: string | string[];
  enum?: unknown[];
  minimum?: number;
  maximum?: number;
  required?: string[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
}

function schemaFacts(path: string, schema: Schema): string[] {
  const { $ref, type, minimum, maximum, properties = {}, additionalProperties: others, items } = schema;
  const bounds = (minimum ?? maximum) !== undefined && `${minimum ?? ""}..${maximum ?? ""}`;
  const { anyOf = [], oneOf = [], allOf = [], required = [] } = schema;
  return [
    fact(`${path}:`, $ref?.split("/").at(-1), [type ?? []].flat().sort().join("|"), bounds),
    ...(schema.enum ?? []).map((value) => `${path}: may be ${JSON.stringify(value)}`),
    ...required.map((key) => `${path}.${key}: required`),
    ...Object.entries(properties).flatMap(([key, each]) => schemaFacts(`${path}.${key}`, each)),
    ...(typeof others === "object" ? schemaFacts(`${path}.*`, others) : []),
    ...(items ? schemaFacts(`${path}[]`, items) : []),
    ...[...anyOf, ...oneOf, ...allOf].flatMap((each) => schemaFacts(path, each)),
  ];
}

test("the error codes, and what each becomes on its way out", () => {
  const facts = ERROR_CODES.map((code) => {
    const error = new HopmqError(code, "");
    const statuses = `exit=${exitStatusOf(error)} http=${failure(error).status} grpc=${writeStatus(error).code}`;
    return fact(code, statuses, error.retryable && "retryable");
  });
  return expectFrozen("errors", facts);
});
