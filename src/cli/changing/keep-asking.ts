import { setTimeout as sleep } from "node:timers/promises";
import { toHopmqError } from "../../model/errors.js";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;

/**
 * Asks until the answer `isFinal` or the time is up, and gives the last answer that there was. A node that is
 * changing its topology is out of reach now and then, which is no failure.
 */
export async function keepAsking<Answer>(
  waitMs: number,
  ask: () => Promise<Answer>,
  isFinal: (answer: Answer) => boolean,
): Promise<Answer | undefined> {
  const deadline = performance.now() + waitMs;
  let answer: Answer | undefined;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(1.5 * pauseMs, LONGEST_PAUSE_MS)) {
    try {
      answer = await ask();
      if (isFinal(answer)) return answer;
    } catch (error) {
      if (!["UNREACHABLE", "TIMEOUT"].includes(toHopmqError(error).code)) throw error;
    }
    const leftMs = deadline - performance.now();
    if (leftMs <= 0) return answer;
    await sleep(Math.min(pauseMs, leftMs));
  }
}
