import { Expression } from "../model/expression.js";
import type { Located, Problems } from "./problems.js";

/** Gives nothing for a `where` that is missing, or that has a mistake. */
export type Compile = (where: Located<string> | undefined) => Expression | undefined;

/** Each text is compiled once, however many nodes and queues have it. */
export function expressionCompiler(problems: Problems): Compile {
  const compiled = new Map<string, Expression>();
  return (where) => {
    if (!where || !problems.wants(where.place)) return undefined;
    const expression = compiled.get(where.value) ?? problems.attempt(where, (text) => new Expression(text));
    if (expression) compiled.set(where.value, expression);
    return expression;
  };
}
