import { DoctorService, Grade } from "../../gen/hopmq/v1/doctor_pb.js";
import { formatEndpoints } from "../../model/endpoint.js";
import { HopmqError, toHopmqError } from "../../model/errors.js";
import { examineStopped } from "../../server/doctor/examine-stopped.js";
import type { Observation } from "../../server/doctor/observation.js";
import { askNode } from "../ask-node.js";
import { findPatient } from "../doctor/find-patient.js";
import type { LocalNode } from "../doctor/find-patient.js";
import { formatExamination, nameOf } from "../doctor/format-examination.js";
import { EXIT } from "../exit-status.js";
import { dialledLocally, findNode } from "../find-node.js";
import type { FoundNode } from "../find-node.js";
import { commandToType } from "../options.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";
import { nodesUnderUp } from "../up-record.js";

interface DoctorOptions extends GlobalOptions {
  readonly data?: string;
}

interface Examination {
  readonly node: string;
  readonly answered: boolean;
  readonly observations: readonly Observation[];
}

export async function doctor(named: string | undefined, options: DoctorOptions): Promise<void> {
  if (options.at !== undefined && (named ?? options.data) !== undefined) {
    const remedy =
      "A node's name and --data are for this machine, and --at is for another. Give one or the other.";
    throw new HopmqError("BAD_ARGUMENT", remedy);
  }
  const patient = options.at === undefined ? await findPatient(named, options) : undefined;
  const { node, answered, observations } = patient
    ? await examineHere(patient, options)
    : await examineAfar(options);
  const sorted = observations.toSorted((a, b) => b.grade - a.grade);
  const healthy = sorted.every(({ grade }) => grade !== Grade.FAULT);
  const checks = sorted.map(({ check, grade, text, remedy }) => ({
    check,
    grade: nameOf(grade),
    text,
    ...(remedy && { remedy }),
  }));
  if (!healthy) process.exitCode = EXIT.fault;
  await printResult(options, { node, answered, healthy, checks }, formatExamination(node, sorted));
}

async function examineAfar(options: GlobalOptions): Promise<Examination> {
  try {
    return { ...(await askNode(options, DoctorService.method.examine, {})), answered: true };
  } catch (thrown) {
    const error = toHopmqError(thrown);
    if (!["UNREACHABLE", "TIMEOUT", "STORE_FAILED"].includes(error.code)) throw error;
    const name = options.at ?? (options.node.includes(":") ? "NODE" : options.node);
    const hint = `On the node's own machine, "hopmq doctor ${name}" needs no answer from it.`;
    throw new HopmqError(error.code, `${error.message} ${hint}`, { cause: error });
  }
}

/** The node is dialled where it listens, since its public address may be the very thing that is wrong. */
async function examineHere(patient: LocalNode, options: DoctorOptions): Promise<Examination> {
  const { name, listen } = patient.settings;
  const underUp = nodesUnderUp(options.topology).find((each) => each.name === name);
  const address = underUp?.address ?? formatEndpoints(listen.map(dialledLocally));
  let found: FoundNode | undefined;
  let silence: string;
  let isAlive = false;
  try {
    found = await findNode({ ...options, node: address, tlsNode: name });
    const answer = await askNode(found, DoctorService.method.examine, {});
    if (answer.node === name) return { ...answer, answered: true };
    silence = `It is ${answer.node} that answers on its port.`;
  } catch (thrown) {
    const { code, message } = toHopmqError(thrown);
    if (code === "ACCESS_DENIED") throw thrown;
    silence = message;
    isAlive =
      found !== undefined &&
      code !== "UNREACHABLE" &&
      code !== "PROTOCOL_ERROR" &&
      !message.includes("wrong name");
  }
  const start = commandToType(
    options.topology,
    `serve ${name}${options.data === undefined ? "" : ` --data ${options.data}`}`,
  );
  return {
    node: name,
    answered: false,
    observations: await examineStopped({ ...patient, silence, isAlive, start }),
  };
}
