import type { Client } from "../client.js";
import type { Post } from "../types.js";
import { pause } from "../waiting.js";
import { Drafts } from "./drafts.js";
import { HeldPosts } from "./held-posts.js";
import { Overlays } from "./overlays.js";
import type { Load, Store } from "./store.js";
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
const MOST_IDS = 100;
const MOST_SETTLES_FOR_A_LOAD = 10;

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

  invalidate(change: Change): void {
    for (const store of [...this.stores]) void store.invalidate(change);
  }

  /** Has the stores read again now, and once more when the server's counts and caches have caught up. */
  async invalidateTwice(change: Change): Promise<void> {
    this.invalidate(change);
    await pause(this.settleMs);
    this.invalidate({ ...change, isUrgent: false, showsNew: false });
  }

  /** The same, and it waits for those loads. A store that keeps failing holds it up only for a while. */
  async settle(change: Change): Promise<void> {
    await this.invalidateTwice({ ...change, isUrgent: true });
    const done = new AbortController();
    const loads = Promise.all([...this.stores].map((store) => store.invalidate({ ...change, showsNew: false })));
    await Promise.race([loads, pause(MOST_SETTLES_FOR_A_LOAD * this.settleMs, done.signal)]);
    done.abort();
  }

  /** Reads posts by id, which tells whether each is still served. It returns the step that takes them in. */
  async readPosts(ids: string[], { signal, began }: Partial<Load> & { began: number }): Promise<() => void> {
    const served = new Map<string, Post>();
    for (let first = 0; first < ids.length; first += MOST_IDS) {
      const { items } = await this.client.getPosts(ids.slice(first, first + MOST_IDS), { viewer: this.user, signal });
      for (const post of items) served.set(post.id, post);
    }
    return () => ids.forEach((id) => this.posts.take(served.get(id) ?? { id }, began));
  }

  /** Reads one post again, if a store may show it, which costs less than a page. */
  async reread(id: string): Promise<void> {
    if (this.stores.size === 0 || !this.posts.view(id)) return;
    try {
      (await this.readPosts([id], { began: this.tick() }))();
      this.publish();
    } catch {
      await this.settle({ kind: "posts" }); // the stores try until they succeed
    }
  }
}
