import type { Client } from "../client.js";
import { pause } from "../waiting.js";
import { Drafts } from "./drafts.js";
import { HeldPosts } from "./held-posts.js";
import { Overlays } from "./overlays.js";
import type { Store } from "./store.js";
import { Watcher } from "./watcher.js";

export interface SessionOptions {
  /** How often everything is read again, for what no stream tells, such as other people's likes. The default is 30,000. */
  refreshMs?: number;
  /** How long a change may take to reach the server's counts and caches. The default is 1,500. */
  settleMs?: number;
  /** False does without the stream, for a `fetch` that cannot read one. */
  stream?: boolean;
}

/** Why stores may be out of date. `post` is a new one that links to no other, and `posts` any other change to some. */
export type Change = ({ kind: "post"; id: string } | { kind: "posts" | "reactions" | "notifications" | "anything" }) & {
  /** The user is waiting for it. */
  isUrgent?: boolean;
  /** The user asked for it, so what it brings does not wait behind "3 new". */
  showsNew?: boolean;
};

const FEWEST_TO_SWEEP = 200;

/** What the stores of one session share. */
export class Hub {
  readonly overlays = new Overlays();
  readonly posts = new HeldPosts(this.overlays);
  readonly drafts = new Drafts(this.posts);
  readonly watcher: Watcher;
  readonly settleMs: number;
  /** The least time between a store's loads, for each request that they take. */
  readonly restMs: number;
  version = 0;
  private readonly stores = new Set<Store<unknown>>();
  private clock = 0;
  private sweepsAt = FEWEST_TO_SWEEP;

  constructor(
    readonly client: Client,
    readonly user: string,
    options: SessionOptions,
  ) {
    this.settleMs = options.settleMs ?? 1_500;
    this.restMs = this.settleMs / 3;
    this.watcher = new Watcher(this, options);
  }

  /** Orders the beginnings of requests, so that a slow answer cannot replace a later one. */
  tick(): number {
    return ++this.clock;
  }

  add(store: Store<unknown>): void {
    this.stores.add(store);
    this.watcher.start();
  }

  remove(store: Store<unknown>): void {
    this.stores.delete(store);
    // Not at once, since one screen's stores leave just before the next one's come.
    setTimeout(() => {
      if (this.stores.size === 0) this.watcher.stop();
    });
  }

  publish(): void {
    if (this.posts.size >= this.sweepsAt) {
      this.posts.keepOnly([this.drafts, ...this.stores].flatMap((holder) => [...holder.heldIds()]));
      this.sweepsAt = Math.max(FEWEST_TO_SWEEP, 2 * this.posts.size);
    }
    this.version++;
    for (const store of [...this.stores]) store.notify();
  }

  async invalidate(change: Change): Promise<void> {
    await Promise.all([...this.stores].map((store) => store.invalidate(change)));
  }

  /** Reads again now, and once more when the server's counts and caches have caught up. */
  async settle(change: Change): Promise<void> {
    void this.invalidate(change);
    await pause(this.settleMs);
    await this.invalidate({ ...change, isUrgent: false, showsNew: false });
  }

  /** Reads one post again, if it is held, which costs less than a page. */
  async reread(id: string): Promise<void> {
    if (!this.posts.view(id)) return;
    const began = this.tick();
    try {
      const { items } = await this.client.getPosts([id], { viewer: this.user });
      this.posts.take(items[0] ?? { id }, began);
      this.publish();
    } catch {
      await this.invalidate({ kind: "posts" }); // the stores try until they succeed
    }
  }
}
