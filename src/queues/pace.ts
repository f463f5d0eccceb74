import type { Committer } from "../store/committer.js";

/** Steps between commits. It bounds the batch, and how long other work waits. */
const STEPS_PER_COMMIT = 1000;

/** "waiting" means that the step has passed `wake` on to a read. */
export type Progress = "more" | "waiting" | "done";

/** Runs a long job, such as a purge, a step at a time. Resolves when all of it is on disk. */
export function pace(
  committer: Committer,
  step: (wake: () => void) => Progress,
  stepsPerCommit = STEPS_PER_COMMIT,
): Promise<void> {
  return new Promise((resolve) => {
    let steps = 0;
    const run = (): void => {
      while (++steps % stepsPerCommit !== 0) {
        const progress = step(run);
        if (progress === "waiting") return;
        if (progress === "done") return committer.afterCommit(resolve);
      }
      committer.afterCommit(run);
    };
    run();
  });
}
