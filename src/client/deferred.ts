import type { HopmqError } from "../model/errors.js";

/** A promise that is settled from outside. Nobody has to await it, even if it is rejected. */
export class Deferred<T = void> {
  resolve: (value: T) => void = () => {};
  reject: (error: HopmqError) => void = () => {};
  readonly promise = new Promise<T>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });

  constructor() {
    this.promise.catch(() => {});
  }
}
