import { Credential, type Token } from "./credential.js";
import { errorOf, FeedloomError, InvalidInput, isTemporary, Unavailable } from "./errors.js";
import { backOffMs, Deadline, pause, throwIfAborted } from "./waiting.js";

const LONGEST_ASKED_SECONDS = 5;

export interface ClientOptions {
  token?: Token;
  /** How often a call is tried again after an outage. The default is 3. */
  retries?: number;
  /** For each try. The default is 30,000. */
  timeoutMs?: number;
  /** Used in place of the global one. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export interface Outgoing {
  method: string;
  url: string;
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

/** Sends requests, with the credential. Every request that it is given must be safe to repeat. */
export class Transport {
  readonly credential: Credential;
  readonly retries: number;
  private readonly base: string;

  constructor(
    url: string,
    private readonly options: ClientOptions,
  ) {
    this.base = url.replace(/\/+$/, "");
    if (!/^(https?:\/\/|\/|$)/.test(url))
      throw new InvalidInput(`url: expected an http:// or https:// URL, not ${url}`);
    if (this.base.endsWith("/v1")) throw new InvalidInput(`url: leave out the /v1 of ${url}`);
    this.credential = new Credential(options.token);
    this.retries = options.retries ?? 3;
  }

  async json(request: Outgoing): Promise<unknown> {
    const text = await this.text(request);
    try {
      return text ? JSON.parse(text) : undefined;
    } catch (cause) {
      throw new FeedloomError("The answer is not Feedloom's. Is the URL right?", { cause });
    }
  }

  async text(request: Outgoing): Promise<string> {
    for (let failures = 1; ; failures++) {
      throwIfAborted(request.signal);
      const deadline = new Deadline(this.options.timeoutMs ?? 30_000, request.signal);
      try {
        return await (await this.open({ ...request, signal: deadline.signal })).response.text();
      } catch (failure) {
        throwIfAborted(request.signal);
        const error = asFeedloomError(failure);
        const asksTooLong = (error.retrySeconds ?? 0) > LONGEST_ASKED_SECONDS;
        if (!isTemporary(error) || failures > this.retries || asksTooLong) throw error;
        await pause(backOffMs(failures, error), request.signal);
      } finally {
        deadline.end();
      }
    }
  }

  /** One try, and a second with a new token if the first is refused. */
  async open(request: Outgoing, isSecond = false): Promise<{ response: Response; authorization?: string }> {
    const { url, ...init } = request;
    const authorization = await this.credential.authorization(request.signal);
    const headers = { ...request.headers, ...(authorization && { Authorization: authorization }) };
    const response = await (this.options.fetch ?? fetch)(this.base + url, { ...init, headers });
    if (response.ok) return { response, authorization };
    const error = await errorOf(response);
    if (response.status === 401 && this.credential.discard(authorization) && !isSecond) return this.open(request, true);
    throw error;
  }
}

export const asFeedloomError = (cause: unknown): FeedloomError =>
  cause instanceof FeedloomError ? cause : new Unavailable(`Feedloom did not answer: ${String(cause)}`, { cause });
