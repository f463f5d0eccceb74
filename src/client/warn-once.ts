import { messageOf } from "../model/errors.js";
import { printable } from "../model/text.js";

/**
 * The default `onError` of `method`, whose handler could otherwise throw every time and only look idle.
 * `consequence` is as in "will be retried".
 */
export function warnOnce(
  method: string,
  consequence: string,
): (error: unknown, about: { id: string }) => void {
  let warned = false;
  return (error, { id }) => {
    if (warned) return;
    warned = true;
    const fault = `The handler of ${method}() threw on ${id}, which ${consequence}: ${printable(messageOf(error))}`;
    process.emitWarning(`${fault}. Pass onError to hear of every throw.`, "HopmqWarning");
  };
}
