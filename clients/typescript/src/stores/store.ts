import { dequal } from "dequal/lite";

import { type FeedloomError, InvalidInput, isTemporary } from "../errors.js";
import { asFeedloomError } from "../transport.js";
import { backOffMs, deferred } from "../waiting.js";
import type { Change, Hub } from "./hub.js";

export interface LoadState {
  /** There is nothing to show yet, and nothing has failed. */
  loading: boolean;
  /** After an outage the data stays, and the store tries again. After a refusal, such as a 404, the data is gone. */
  error: FeedloomError | undefined;
}

/** What a load needs. It passes `signal` to each request, and `began` along with the posts that it got. */
export interface Load {
  signal: AbortSignal;
  began: number;
}

/**
 * A view of the server, which is kept up while it has a subscriber.
 *
 * A store never works out what a change does to it, since only the server knows all the rules. It reads again instead,
 * one load at a time, and once more if anything changed meanwhile. So its last load begins after the last change.
 */
export abstract class Store<State> {
  /** How many the present load has made. */
  protected requests = 0;
  private readonly listeners = new Set<() => void>();
  private snapshot?: State & LoadState;
  private snapshotVersion = -1;
  private hasLoaded = false;
  private error?: FeedloomError;
  private failures = 0;
  private running?: AbortController;
  private timer?: ReturnType<typeof setTimeout>;
  private restsUntil = 0;
  private wanted?: Change;
  private wantsMore = false;
  /** Ends with the next load. Callers share it, so nothing piles up during an outage. */
  private next = deferred();

  constructor(protected readonly hub: Hub) {}

  /** Returns the function that unsubscribes. */
  readonly subscribe = (listener: () => void): (() => void) => {
    const own = () => {
      listener();
    };
    if (this.listeners.add(own).size === 1) {
      this.hub.add(this);
      void this.reload();
    }
    return () => {
      if (this.listeners.delete(own) && this.listeners.size === 0) this.stop();
    };
  };

  /** The same object until something in it changes. */
  readonly getSnapshot = (): State & LoadState => {
    if (this.snapshot && this.snapshotVersion === this.hub.version) return this.snapshot;
    const next = { ...this.state(), loading: !this.hasLoaded && !this.error, error: this.error };
    this.snapshotVersion = this.hub.version;
    const isSame = this.snapshot?.error === next.error && dequal(this.snapshot, next);
    return (this.snapshot = isSame && this.snapshot ? this.snapshot : next);
  };

  /** Reads again now. It resolves once that has succeeded or been refused, and at once if nobody subscribes. */
  readonly reload = (): Promise<void> => this.invalidate({ kind: "anything", isUrgent: true });

  /** @internal */
  invalidate(change: Change): Promise<void> {
    if (this.listeners.size === 0 || !this.dependsOn(change)) return Promise.resolve();
    this.wanted = merged(this.wanted, change);
    return this.enqueue(change.isUrgent);
  }

  /** @internal */
  notify(): void {
    for (const listener of [...this.listeners]) listener();
  }

  /** @internal The posts that it shows, or may show. */
  heldIds(): Iterable<string> {
    return [];
  }

  protected abstract state(): State;
  protected abstract dependsOn(change: Change): boolean;
  /** Like `more`, it returns the step that takes the answer in, which is skipped if the load was cancelled. */
  protected abstract load(load: Load, change: Change): Promise<() => void>;
  protected abstract clear(): void;
  protected more?(load: Load): Promise<() => void>;

  protected get isLoadingMore(): boolean {
    return this.wantsMore;
  }

  protected requestMore(): Promise<void> {
    if (this.listeners.size === 0) return Promise.resolve();
    this.wantsMore = true;
    this.hub.publish();
    return this.enqueue(true);
  }

  private enqueue(isUrgent = false): Promise<void> {
    if (isUrgent) this.restsUntil = 0;
    this.schedule();
    return this.next.promise;
  }

  private schedule(): void {
    clearTimeout(this.timer);
    if (this.running || !(this.wanted || this.wantsMore)) return;
    this.timer = setTimeout(() => void this.run(), Math.max(0, this.restsUntil - Date.now()));
  }

  private async run(): Promise<void> {
    const [change, wantsMore, done] = [this.wanted, this.wantsMore, this.next];
    const { signal } = (this.running = new AbortController());
    const step = async (read: (load: Load) => Promise<() => void> | undefined) => {
      const takeIn = await read({ signal, began: this.hub.tick() });
      if (!signal.aborted) takeIn?.();
    };
    [this.wanted, this.next, this.requests, this.restsUntil] = [undefined, deferred(), 0, Infinity];
    let error: FeedloomError | undefined;
    try {
      if (change) await step((load) => this.load(load, change));
      if (wantsMore) await step((load) => this.more?.(load));
    } catch (failure) {
      error = asFeedloomError(failure);
    }
    const mustRepeat = error !== undefined && !isRefusal(error) && !signal.aborted;
    if (mustRepeat && change) this.wanted = merged(this.wanted, change);
    done.resolve(mustRepeat ? this.next.promise : undefined);
    if (!signal.aborted) this.finish(error, wantsMore);
  }

  private finish(error: FeedloomError | undefined, wantedMore: boolean): void {
    [this.error, this.running] = [error, undefined];
    if (error && !isRefusal(error)) {
      this.restsUntil = Date.now() + backOffMs(++this.failures, error);
    } else {
      if (error) this.clear();
      [this.hasLoaded, this.failures] = [!error, 0];
      this.wantsMore &&= !wantedMore;
      // A long feed takes many requests to read, so it is read less often.
      this.restsUntil = Math.min(this.restsUntil, Date.now() + this.hub.restMs * Math.max(1, this.requests));
    }
    this.schedule();
    this.hub.publish();
  }

  private stop(): void {
    clearTimeout(this.timer);
    this.running?.abort();
    [this.running, this.wanted, this.wantsMore] = [undefined, undefined, false];
    this.next.resolve();
    this.next = deferred();
    this.hub.remove(this);
  }
}

function merged(one: Change | undefined, other: Change): Change {
  if (!one) return other;
  if (one.kind === "post" && other.kind === "post") return BigInt(one.id) < BigInt(other.id) ? one : other;
  return { kind: "anything", showsNew: one.showsNew || other.showsNew };
}

/** Whether a fresh load would fail too. A 500 or a proxy's page says nothing about the data. */
const isRefusal = (error: FeedloomError): boolean =>
  error instanceof InvalidInput || (!isTemporary(error) && error.status !== undefined && error.status < 500);
