import { type FeedloomError, PollExpired } from "../errors.js";
import type { StreamEvent } from "../stream.js";
import { backOffMs, pause } from "../waiting.js";
import type { Hub, SessionOptions } from "./hub.js";

/** `off` is a session with no store, a hidden page, or a session that does without the stream. */
export type Connection = "off" | "connecting" | "live" | "reconnecting";

// Absent in Node and in React Native.
const page = (globalThis as { document?: Document }).document;

/** Tells the stores when to read again: on the stream's events, at intervals, and when the page is shown again. */
export class Watcher {
  connection: Connection = "off";
  private watching?: AbortController;

  constructor(
    private readonly hub: Hub,
    private readonly options: SessionOptions,
  ) {}

  start(): void {
    page?.addEventListener("visibilitychange", this.onVisibility);
    if (this.watching || page?.hidden) return;
    const { signal } = (this.watching = new AbortController());
    void this.keepRefreshing(signal);
    if (this.options.stream ?? true) void this.keepListening(signal);
  }

  stop(): void {
    page?.removeEventListener("visibilitychange", this.onVisibility);
    this.rest();
  }

  /** A hidden page gives up its stream, since a browser has only six connections to an HTTP/1.1 server. */
  private readonly onVisibility = (): void => {
    if (page?.hidden) {
      this.rest();
    } else {
      this.start();
      this.hub.invalidate({ kind: "anything", isUrgent: true });
    }
  };

  private rest(): void {
    this.watching?.abort();
    this.watching = undefined;
    this.report("off");
  }

  private report(connection: Connection): void {
    this.connection = connection;
    this.hub.publish();
  }

  private async keepRefreshing(signal: AbortSignal): Promise<void> {
    const refreshMs = this.options.refreshMs ?? 30_000;
    while (Number.isFinite(refreshMs)) {
      await pause(refreshMs, signal);
      if (signal.aborted) return;
      this.hub.invalidate({ kind: "anything" });
    }
  }

  private async keepListening(signal: AbortSignal): Promise<void> {
    const { client, user, settleMs } = this.hub;
    this.report("connecting");
    for (let failures = 1; !signal.aborted; failures++) {
      let isFirst = true;
      const onConnection = (isOpen: boolean) => {
        if (signal.aborted) return;
        this.report(isOpen ? "live" : "reconnecting");
        if (!isOpen) return;
        // The stream begins now, so the stores may have missed what came since they loaded.
        if (isFirst) void pause(settleMs, signal).then(() => this.hub.invalidate({ kind: "anything" }));
        [isFirst, failures] = [false, 0];
      };
      try {
        for await (const event of client.stream(user, { notifications: true, signal, onConnection })) this.hear(event);
      } catch (error) {
        onConnection(false);
        await pause(backOffMs(error instanceof PollExpired ? 0 : failures, error as FeedloomError), signal);
      }
    }
  }

  private hear(event: StreamEvent): void {
    if (event.kind === "notifications") {
      void this.hub.invalidateTwice({ kind: "notifications" });
    } else if (event.kind === "post" && !event.post.reply_to && !event.post.repost_of) {
      void this.hub.invalidateTwice({ kind: "post", id: event.id });
    } else {
      void this.hub.invalidateTwice({ kind: "posts" });
    }
  }
}
