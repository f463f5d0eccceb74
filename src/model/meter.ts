import { celFunc, celMethod, isCelError, isCelList, isCelMap } from "@bufbuild/cel";
import type { CelFunc, CelList, CelMap, CelValue } from "@bufbuild/cel";
import { MAX_EXPRESSION_STEPS, MAX_LATE_STEPS, MAX_MESSAGE_STEPS } from "./limits.js";

/** What things cost, where a step is to read one character. */
const ELEMENT_STEPS = 48;
const CODE_POINT_STEPS = 4;
const TIME_ZONE_STEPS = 100_000;

/**
 * Bounds one evaluation. The evaluator cannot be interrupted, and even without loops `2 in body + body + …`
 * takes minutes. So each function is paid for by the size of its operands, before it runs.
 */
export class Meter {
  #spent = 0;
  #allowed = 0;

  get exhausted(): boolean {
    return this.#spent > this.#allowed;
  }

  get spent(): number {
    return Math.min(this.#spent, this.#allowed);
  }

  /** Begins an evaluation for a message that has `already` cost so much. Other messages are waiting behind it. */
  begin(already: number): void {
    this.#spent = 0;
    this.#allowed = already < MAX_MESSAGE_STEPS ? MAX_EXPRESSION_STEPS : MAX_LATE_STEPS;
  }

  /** The evaluator turns what this throws into an error value. */
  charge(steps: number): void {
    this.#spent += steps;
    if (this.exhausted) throw new RangeError("too much work");
  }

  /** The same function, at a price. */
  fit(func: CelFunc): CelFunc {
    const call = (target: CelValue | undefined, args: CelValue[]): CelValue => {
      this.#chargeCall(func.name, target === undefined ? args : [target, ...args]);
      const result = func.call(0, target, args);
      if (result === undefined || isCelError(result)) throw result ?? new TypeError("no such function");
      return result;
    };
    const { name, target, arguments: types, result } = func;
    if (!target) return celFunc(name, types, result, (...args) => call(undefined, args));
    return celMethod(name, target, types, result, function (...args) {
      return call(this, args);
    });
  }

  #chargeCall(name: string, [first, second]: readonly CelValue[]): void {
    const [left, right] = [lengthOf(first), lengthOf(second)];
    switch (name) {
      case "_==_":
      case "_!=_":
        // A comparison stops at the end of the smaller.
        return holdsOthers(first) && holdsOthers(second)
          ? this.#chargeWhole(first.size < second.size ? first : second)
          : this.charge(Math.min(left, right));
      case "@in":
        return isCelList(second) ? this.#chargeWhole(second) : this.charge(left);
      case "_+_":
        return this.charge(
          isCelList(first) && isCelList(second) ? (first.size + second.size) * ELEMENT_STEPS : left + right,
        );
      case "size":
        return this.charge(left * CODE_POINT_STEPS);
      case "startsWith":
      case "endsWith":
        return this.charge(right);
      // At worst a search compares most of what it seeks at every position, and digits take quadratic time.
      case "contains":
        return this.charge(left * Math.max(1, right / 32));
      case "int":
      case "uint":
        return this.charge(left * Math.max(1, left / 32));
      default:
        return this.charge(left + right + (name.startsWith("get") && right > 0 ? TIME_ZONE_STEPS : 0));
    }
  }

  #chargeWhole(value: CelValue): void {
    if (!holdsOthers(value)) return this.charge(lengthOf(value));
    this.charge(value.size * ELEMENT_STEPS);
    for (const element of value.values()) this.#chargeWhole(element);
  }
}

function holdsOthers(value: CelValue | undefined): value is CelList | CelMap {
  return isCelList(value) || isCelMap(value);
}

function lengthOf(value: CelValue | undefined): number {
  return typeof value === "string" || value instanceof Uint8Array ? value.length : 0;
}
