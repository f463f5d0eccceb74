import { badArgument, checkText } from "../client/arguments.js";
import { formatAddress, parseAddress } from "../model/address.js";
import { HopmqError, messageOf } from "../model/errors.js";

/** Pipelines are built from plain JavaScript too. A mistake is to show at once, and not as a queue of failed messages. */
export function checkFunctions(method: string, functions: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(functions))
    if (typeof value !== "function") throw badArgument(`${method}() needs a function for ${name}.`);
}

export function checkAddress(address: unknown): string {
  return formatAddress(parseAddress(checkText(address, "An address")));
}

/** One address or a list, as a list. */
export function checkAddresses(addresses: unknown): string[] {
  return [addresses].flat().map((address) => checkText(address, "An address"));
}

/** The error that sends a message to `invalid-messages`, where any other has it retried. */
export function invalid(why: unknown): HopmqError {
  return new HopmqError("INVALID", messageOf(why), { cause: why });
}
