import { Grade } from "../../gen/hopmq/v1/doctor_pb.js";

export type Check = "node" | "certificate" | "disk" | "sync" | "port" | "neighbour" | "clock";

/** doctor.proto describes it. */
export interface Observation {
  readonly check: string;
  readonly grade: Grade;
  readonly text: string;
  readonly remedy: string;
}

/** Our errors give the cause first, and then the remedy as a command. */
const REMEDY =
  /(?<=\. )(?:Check|Choose|Copy|Free|Give|Issue|Let|Make|Mount|Move|Put|Raise|Renew|Restore|Run|Set|Stop|Try|Upgrade) /;

export function fine(check: Check, text: string): Observation {
  return { check, grade: Grade.FINE, text, remedy: "" };
}

export function untested(check: Check, text: string): Observation {
  return { check, grade: Grade.UNTESTED, text, remedy: "" };
}

export function warning(check: Check, text: string, remedy: string): Observation {
  return { check, grade: Grade.WARNING, text, remedy };
}

export function fault(check: Check, text: string, remedy: string): Observation {
  return { check, grade: Grade.FAULT, text, remedy };
}

/** Parts an error's message from its remedy, so that doctor and the log use the same words. */
export function causeAndRemedy(message: string, otherwise: string): [cause: string, remedy: string] {
  const at = message.search(REMEDY);
  return at < 0 ? [message, otherwise] : [message.slice(0, at - 1), message.slice(at)];
}
