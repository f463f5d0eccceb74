import { chromium } from "playwright-core";
import { findProgram } from "./broker-process.js";

const PROGRAM = findProgram("chromium") ?? findProgram("chromium-browser");

/** For `describe.skipIf`. In CI nothing is skipped, so a missing browser fails the suite there. */
export const WITHOUT_CHROMIUM = !PROGRAM && !process.env.CI;

/** It can reach nothing but this machine, for which every name under .test stands. */
export function launchChromium() {
  if (!PROGRAM) throw new Error("This test needs chromium on the PATH.");
  return chromium.launch({
    executablePath: PROGRAM,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--no-proxy-server",
      "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}
