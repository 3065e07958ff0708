import { FeedloomError, InvalidInput, Unavailable } from "./errors.js";

/** A key or a JWT, or a function that gives a fresh one. The function is called again whenever the last is refused. */
export type Token = string | (() => string | Promise<string>);

/** Keeps the present token. Requests that need a new one at the same time share one call of the function. */
export class Credential {
  private asking?: Promise<string>;
  private header?: string;

  constructor(private readonly token?: Token) {}

  /** A function that fails, or that outlasts a request's deadline, is called afresh for the next. */
  async authorization(signal?: AbortSignal): Promise<string | undefined> {
    if (!this.token) return undefined;
    const asking = (this.asking ??= this.ask(this.token));
    try {
      return await unlessAborted(asking, signal);
    } catch (error) {
      if (this.asking === asking && this.header === undefined) this.asking = undefined;
      throw error;
    }
  }

  /** Says whether another may be had. */
  discard(header: string | undefined): boolean {
    if (header === this.header) this.asking = this.header = undefined;
    return typeof this.token === "function";
  }

  private async ask(token: Token): Promise<string> {
    let text: unknown;
    try {
      text = typeof token === "string" ? token : await token();
    } catch (cause) {
      // Most often the application's own server is out of reach for a moment.
      throw cause instanceof FeedloomError ? cause : new Unavailable(`No token came: ${String(cause)}`, { cause });
    }
    // Checked here, since `fetch` would repeat a bad header, secret and all, in its error.
    if (typeof text !== "string" || !/^[!-~]+$/.test(text.trim())) {
      throw new InvalidInput("token: expected a string of ASCII characters, with no space");
    }
    return (this.header = `Bearer ${text.trim()}`);
  }
}

function unlessAborted<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.addEventListener("abort", () => reject(new Unavailable("No token came in time")));
    work.then(resolve, reject);
  });
}
