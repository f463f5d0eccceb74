import { execFileSync, spawnSync } from "node:child_process";
import { appendFileSync, mkdtempSync, realpathSync, rmdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "vitest";

export interface SmallFileSystem {
  readonly path: string;
  /** Takes all the space that is left, as another program might. */
  fill(): void;
  /** Gives back what `fill` took. */
  free(): void;
  makeReadOnly(): void;
}

/** Mounts a tmpfs that lasts as long as the test, or skips the test where that is not permitted. */
export function smallFileSystem(context: TestContext, bytes: number): SmallFileSystem {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "hopmq-small-")));
  if (spawnSync("mount", ["-t", "tmpfs", "-o", `size=${bytes}`, "tmpfs", path]).status !== 0) {
    rmdirSync(path);
    context.skip("mounting a tmpfs takes root on Linux");
  }
  context.onTestFinished(() => {
    // Lazily, since a test that failed may have left files open.
    execFileSync("umount", ["--lazy", path]);
    rmdirSync(path);
  });
  const filler = join(path, "filler");
  return {
    path,
    fill() {
      const chunk = Buffer.alloc(1 << 20);
      try {
        for (let written = 0; written <= bytes; written += chunk.length) appendFileSync(filler, chunk);
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== "ENOSPC") throw error;
      }
    },
    free: () => rmSync(filler),
    makeReadOnly: () => void execFileSync("mount", ["-o", "remount,ro", path]),
  };
}
