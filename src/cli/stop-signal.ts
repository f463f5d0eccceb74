const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** Aborts at the first SIGINT or SIGTERM. That removes the handlers, so a second ends the process at once. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  const stop = (): void => {
    for (const name of SIGNALS) process.off(name, stop);
    controller.abort();
  };
  for (const name of SIGNALS) process.on(name, stop);
  return controller.signal;
}

/** Has SIGINT or SIGTERM do `cleanUp` before it ends the process, until the function that this returns is called. */
export function evenIfStopped(cleanUp: () => void): () => void {
  const forget = (): void => {
    for (const name of SIGNALS) process.off(name, stop);
  };
  const stop = (signal: NodeJS.Signals): void => {
    forget();
    cleanUp();
    process.kill(process.pid, signal);
  };
  for (const name of SIGNALS) process.on(name, stop);
  return forget;
}

export function whenAborted(signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve(), { once: true }));
}
