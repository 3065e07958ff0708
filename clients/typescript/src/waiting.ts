import type { FeedloomError } from "./errors.js";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 5_000;

/** How long to wait after so many failures in a row. Chance spreads out the clients that failed together. */
export function backOffMs(failures: number, error?: FeedloomError): number {
  const longest = Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS);
  return 1000 * (error?.retrySeconds ?? 0) + (longest * (1 + Math.random())) / 2;
}

/** It ends early once the signal is aborted. */
export function pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : milliseconds);
    signal?.addEventListener("abort", end);
  });
}

/** React Native's signals have neither `throwIfAborted` nor a reason. */
export function throwIfAborted(signal?: AbortSignal): void {
  if (signal?.aborted) throw signal.reason ?? Object.assign(new Error("Aborted"), { name: "AbortError" });
}

/** Aborts a request when its caller does, or when it has been silent for too long. */
export class Deadline {
  private readonly controller = new AbortController();
  private timer?: ReturnType<typeof setTimeout>;
  readonly signal = this.controller.signal;

  constructor(
    private readonly milliseconds: number,
    private readonly outer?: AbortSignal,
  ) {
    outer?.addEventListener("abort", this.end);
    this.extend();
  }

  extend(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(this.end, this.milliseconds);
  }

  readonly end = (): void => {
    clearTimeout(this.timer);
    this.outer?.removeEventListener("abort", this.end);
    this.controller.abort();
  };
}

export function deferred(): { promise: Promise<void>; resolve: (after?: Promise<void>) => void } {
  let resolve!: (after?: Promise<void>) => void;
  const promise = new Promise<void>((given) => (resolve = given));
  return { promise, resolve };
}
