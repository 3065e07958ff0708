/** Every failure is one of these. Its message names the cause, and is fit to show. */
export class FeedloomError extends Error {
  override readonly name: string = "FeedloomError";
  /** That of the answer, if there was one. */
  status?: number;
  /** How long the server asks you to wait. */
  retrySeconds?: number;
}

/** Input that will never be accepted as it stands. */
export class InvalidInput extends FeedloomError {
  override readonly name = "InvalidInput";
}

/** There is no valid credential. */
export class Unauthorized extends FeedloomError {
  override readonly name = "Unauthorized";
}

/** The credential is too weak, or the user may not do this. */
export class Forbidden extends FeedloomError {
  override readonly name = "Forbidden";
}

/** The thing does not exist, or is not served to this viewer. */
export class NotFound extends FeedloomError {
  override readonly name = "NotFound";
}

/** The key is taken for good. */
export class Conflict extends FeedloomError {
  override readonly name = "Conflict";
}

/** The poll token is older than the server remembers. Reload home for a new one. */
export class PollExpired extends FeedloomError {
  override readonly name = "PollExpired";
}

/** The user has too many requests or streams. */
export class RateLimited extends FeedloomError {
  override readonly name = "RateLimited";
}

/** A server did not answer. A write that fails so may still have happened. */
export class Unavailable extends FeedloomError {
  override readonly name = "Unavailable";
}

const BY_STATUS: Record<number, typeof FeedloomError> = {
  400: InvalidInput,
  401: Unauthorized,
  403: Forbidden,
  404: NotFound,
  408: Unavailable,
  409: Conflict,
  410: PollExpired,
  413: InvalidInput,
  422: InvalidInput,
  429: RateLimited,
  502: Unavailable,
  503: Unavailable,
  504: Unavailable,
};

export async function errorOf(response: Response): Promise<FeedloomError> {
  const { status } = response;
  // A proxy's page is no problem document.
  const problem = (await response.json().catch(() => null)) as { detail?: string } | null;
  const error = new (BY_STATUS[status] ?? FeedloomError)(problem?.detail ?? `The server answered ${status}`);
  return Object.assign(error, { status, retrySeconds: Number(response.headers.get("Retry-After")) || undefined });
}

export const isTemporary = (error: unknown): error is Unavailable | RateLimited =>
  error instanceof Unavailable || error instanceof RateLimited;
