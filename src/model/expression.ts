import { celEnv, celFunc, CelScalar, parse, plan } from "@bufbuild/cel";
import type { CelFunc, CelInput, CelResult } from "@bufbuild/cel";
import { RE2JS } from "@bufbuild/re2";
import type { Content } from "./content.js";
import { HopmqError, messageOf } from "./errors.js";
import { MAX_EXPRESSION_LENGTH, MAX_REGEX_STATES } from "./limits.js";
import { Meter } from "./meter.js";
import { didYouMean, printable, quote, withCommas, withPlainSpaces } from "./text.js";
import { KiB } from "./units.js";

type Syntax = ReturnType<typeof parse>["expr"];

const VARIABLES: Record<string, (content: Content, topic: string) => CelInput> = {
  headers: ({ headers }) => headers,
  body: ({ body }) => body,
  topic: (_, topic) => topic,
  type: ({ properties }) => properties?.type ?? "",
  origin: ({ envelope }) => envelope.origin,
  priority: ({ envelope }) => BigInt(envelope.priority),
  content_type: ({ properties }) => properties?.contentType ?? "",
};

const TYPE_NAMES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "uint"];

/** The operators that the evaluator handles by itself, and so does not list among its functions. */
const BUILT_IN = ["_&&_", "_||_", "_?_:_", "_[_]"];

/** Operators whose result is never true or false. */
const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  "_+_": (a, b) => a + b,
  "_-_": (a, b) => a - b,
  "_*_": (a, b) => a * b,
  "_/_": (a, b) => a / b,
  "_%_": (a, b) => a % b,
};

/** Every number in JSON is a double, and plain CEL would have `body.total * 2` fail for want of a `2.0`. */
const MIXED_ARITHMETIC = Object.entries(ARITHMETIC).flatMap(([name, apply]): CelFunc[] => {
  const { DOUBLE, INT } = CelScalar;
  return [
    celFunc(name, [DOUBLE, INT], DOUBLE, (a, b) => apply(a, Number(b))),
    celFunc(name, [INT, DOUBLE], DOUBLE, (a, b) => apply(Number(a), b)),
  ];
});

/** An evaluation is never interrupted, so one meter serves them all. */
const meter = new Meter();

const FUNCTIONS = Array.from(celEnv({ funcs: MIXED_ARITHMETIC }).funcs, (func) => meter.fit(func));
const PLAIN_ENVIRONMENT = celEnv({ funcs: FUNCTIONS });

/** In the meter's steps: one state of a regular expression over one character, and one step of `Work`. */
const STATE_STEPS = 4;
const WORK_STEPS = 500;

/**
 * A `where`: a CEL expression over one message. It has no loops, its length and the body that it reads are
 * bounded, and its functions are metered, so the time that it takes is bounded too.
 */
export class Expression {
  readonly text: string;
  readonly #variables = new Set<string>();
  readonly #regexes = new Map<string, RE2JS>();
  readonly #evaluate: (bindings: Record<string, CelInput>) => CelResult;
  #regexStates = 0;
  #lastSteps = 0;

  /** Throws BAD_ARGUMENT, with the mistake and its remedy. */
  constructor(text: string) {
    this.text = text;
    const syntax = this.#parse();
    this.#check(syntax);
    if (isNeverACondition(syntax)) throw this.#mistake("is not true or false", "Compare it with something");
    const re2 = {
      compile: (pattern: string) => ({ test: (subject: string) => this.#search(pattern, subject) }),
    };
    this.#evaluate = plan(
      this.#regexes.size > 0 ? celEnv({ funcs: FUNCTIONS, re2 }) : PLAIN_ENVIRONMENT,
      syntax,
    );
  }

  /** About how much work the last `test` was, in steps of a few microseconds. */
  cost({ bodyBytes }: Content): number {
    const passes = this.#variables.has("body") ? 1 + bodyBytes / KiB : 1;
    return (1 + this.text.length / 16) * passes + this.#lastSteps / WORK_STEPS;
  }

  /** A missing field, or one of another type, makes it false. Throws TOO_LARGE if it cannot be decided. */
  test(content: Content, topic: string): boolean {
    const bindings: Record<string, CelInput> = {};
    for (const name of this.#variables) bindings[name] = VARIABLES[name]?.(content, topic) ?? null;
    meter.begin(content.steps);
    const result = this.#evaluate(bindings);
    this.#lastSteps = meter.spent;
    content.steps += meter.spent;
    if (typeof result === "boolean" || !meter.exhausted) return result === true;
    throw new HopmqError(
      "TOO_LARGE",
      `Testing this message against ${quote(this.text)} is too much work. Simplify that, or put what it needs in a header.`,
    );
  }

  #parse(): Syntax {
    if (this.text.length > MAX_EXPRESSION_LENGTH) {
      throw this.#mistake(`is longer than ${withCommas(MAX_EXPRESSION_LENGTH)} characters`, "Shorten it");
    }
    try {
      return parse(withPlainSpaces(this.text)).expr;
    } catch (error) {
      const [, column, found] = /:(\d+): (found .+?) but/s.exec(messageOf(error)) ?? [];
      const where = found === undefined ? "" : ` (${printable(found)} at character ${column})`;
      throw this.#mistake(
        `is not an expression${where}`,
        `Write CEL, such as "type == 'paid' && body.total > 100"`,
      );
    }
  }

  #check({ exprKind: node }: Syntax): void {
    switch (node.case) {
      case "identExpr":
        return this.#checkName(node.value.name);
      case "selectExpr":
        return this.#checkAll([node.value.operand]);
      case "listExpr":
        return this.#checkAll(node.value.elements);
      case "structExpr":
        if (node.value.messageName !== "") throw this.#mistake("builds a message", "Use only plain values");
        for (const { keyKind, value } of node.value.entries) {
          this.#checkAll([keyKind.case === "mapKey" ? keyKind.value : undefined, value]);
        }
        return;
      case "callExpr":
        this.#checkCall(node.value.function, node.value.args);
        return this.#checkAll([node.value.target, ...node.value.args]);
      case "comprehensionExpr":
        throw this.#mistake(
          "loops over a list, which could take any time",
          'Use "in", size() or an index instead',
        );
      default:
    }
  }

  #checkAll(nodes: readonly (Syntax | undefined)[]): void {
    for (const node of nodes) if (node) this.#check(node);
  }

  #checkName(name: string): void {
    if (Object.hasOwn(VARIABLES, name)) return void this.#variables.add(name);
    if (TYPE_NAMES.includes(name)) return;
    const known = Object.keys(VARIABLES);
    const remedy = didYouMean(name, known).trim() || `Use ${known.join(", ")}, and put text in quotes`;
    throw this.#mistake(`mentions ${name}, which a message does not have`, remedy);
  }

  #checkCall(name: string, [argument]: readonly Syntax[]): void {
    if (!BUILT_IN.includes(name) && !PLAIN_ENVIRONMENT.funcs.find(name)) {
      const known = FUNCTIONS.map((func) => func.name);
      const remedy = didYouMean(name, known).trim() || "Use those of standard CEL";
      throw this.#mistake(`calls ${name}, which is not a function`, remedy);
    }
    if (name !== "matches") return;
    const constant =
      argument?.exprKind.case === "constExpr" ? argument.exprKind.value.constantKind : undefined;
    if (constant?.case !== "stringValue") {
      throw this.#mistake(
        "has a regular expression that is not written out",
        "Write TEXT.matches('PATTERN')",
      );
    }
    let regex: RE2JS;
    try {
      regex = RE2JS.compile(constant.value);
    } catch (error) {
      throw this.#mistake(`has a bad regular expression (${printable(messageOf(error))})`, "Correct it");
    }
    this.#regexes.set(constant.value, regex);
    this.#regexStates += statesOf(regex);
    if (this.#regexStates > MAX_REGEX_STATES) {
      throw this.#mistake("has regular expressions that are too large", "Use fewer, or lower their counts");
    }
  }

  #search(pattern: string, subject: string): boolean {
    const regex = this.#regexes.get(pattern);
    if (!regex) throw new RangeError("not written out");
    meter.charge(subject.length * statesOf(regex) * STATE_STEPS);
    return regex.test(subject);
  }

  #mistake(what: string, remedy: string): HopmqError {
    return new HopmqError(
      "BAD_ARGUMENT",
      `${quote(this.text)} ${what}. ${remedy}${remedy.endsWith("?") ? "" : "."}`,
    );
  }
}

function statesOf(regex: RE2JS): number {
  return regex.re2().prog.numInst();
}

/** What is plain without knowing the message, as in `type` or `body.total + 1`. */
function isNeverACondition({ exprKind: node }: Syntax): boolean {
  if (node.case === "constExpr") return node.value.constantKind.case !== "boolValue";
  if (node.case === "callExpr") return Object.hasOwn(ARITHMETIC, node.value.function);
  if (node.case === "identExpr") return node.value.name !== "body";
  return node.case === "listExpr" || node.case === "structExpr";
}
