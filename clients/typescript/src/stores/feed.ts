import type { Page, Post, Rank } from "../types.js";
import type { Change, Hub } from "./hub.js";
import { type ListState, PagedStore, type Paging, type ReadPage } from "./paged.js";
import type { Load } from "./store.js";

/** With so many waiting, a feed stops reading until `showNew`, which then begins again at the top. */
export const MOST_WAITING = 100;

type LoadedPost = Post & { rank?: Rank };

/** A feed has a repost only while its original is served. */
export type FeedPost = Omit<LoadedPost, "repost_of"> & { repost_of: Post | null };

export interface FeedState extends ListState<FeedPost> {
  /** How many posts `showNew` would add. */
  waiting: number;
}

export interface FeedSource {
  read: ReadPage<Page<LoadedPost>>;
  /** `newest` is by id. A feed in any other order is read whole each time. */
  order: "newest" | "ranked" | "reacted";
  /** Whether a post that the user writes belongs here. */
  takes?: (post: Post) => boolean;
}

/** A page of posts that grows. What others add waits, so that nothing moves under the reader. */
export class FeedStore extends PagedStore<Page<LoadedPost>, FeedState> {
  private shown: LoadedPost[] = [];

  constructor(
    hub: Hub,
    private readonly source: FeedSource,
    paging: Paging = {},
  ) {
    super(hub, source.read, paging);
  }

  /** Shows the waiting posts. A ranked feed also takes on its present order. */
  readonly showNew = (): void => {
    if (this.isOverflowing) {
      void this.invalidate({ kind: "anything", isUrgent: true, showsNew: true });
    } else {
      this.shown = this.loaded;
      this.hub.publish();
    }
  };

  override heldIds(): string[] {
    return [...this.shown, ...this.loaded].map(({ id }) => id);
  }

  protected state(): FeedState {
    const { drafts } = this.hub;
    const shown = this.views(this.shown);
    const own = drafts.missingFrom(shown).filter((post) => this.source.takes?.(post));
    const waiting = this.views(this.waiting).filter((post) => !(drafts.has(post) && this.source.takes?.(post)));
    const items = [...own.reverse(), ...shown] as FeedPost[];
    return { items, waiting: (this.isOverflowing ? this.waiting : waiting).length, ...this.paging };
  }

  protected dependsOn({ kind }: Change): boolean {
    if (kind === "notifications") return false;
    return this.source.order === "reacted" ? kind !== "post" : kind !== "reactions";
  }

  protected override take({ items }: Page<LoadedPost>, began: number): void {
    for (const post of items) this.hub.posts.take(post, began);
  }

  protected override async load(load: Load, change: Change): Promise<() => void> {
    const shownIds = [...idsOf(this.shown)];
    if (this.isOverflowing && !change.showsNew) return this.hub.readPosts(change.kind === "post" ? [] : shownIds, load);
    const old = this.isOverflowing ? undefined : this.pages;
    const takeIn = await (this.source.order === "newest"
      ? this.loadByIds(load, change, old)
      : super.load(load, change));
    // Posts that stay although the pages no longer have them must still be checked.
    const mayLinger = this.source.order === "ranked" || change.kind !== "post";
    const takeLingering = await this.hub.readPosts(mayLinger && !change.showsNew ? this.lingering : [], load);
    return () => {
      takeLingering();
      takeIn();
      const showsAll = change.showsNew || this.source.order === "reacted" || this.views(this.shown).length === 0;
      this.shown = showsAll ? this.loaded : this.stillShown(old?.items.at(-1));
      const wereLoaded = idsOf(old?.items ?? []);
      if (this.lingering.some((id) => wereLoaded.has(id))) void this.invalidate({ kind: "posts" });
    };
  }

  protected override async more(load: Load): Promise<() => void> {
    const takeIn = await super.more(load);
    return () => {
      const before = this.loaded.length;
      takeIn();
      const ids = idsOf(this.shown);
      this.shown = [...this.shown, ...this.loaded.slice(before).filter(({ id }) => !ids.has(id))];
      if (this.source.order === "newest") this.shown.sort(newestFirst);
    };
  }

  protected override clear(): void {
    super.clear();
    this.shown = [];
  }

  private get loaded(): LoadedPost[] {
    return this.pages?.items ?? [];
  }

  private get waiting(): LoadedPost[] {
    const ids = idsOf(this.shown);
    return this.loaded.filter(({ id }) => !ids.has(id));
  }

  private get lingering(): string[] {
    const ids = idsOf(this.loaded);
    return this.shown.flatMap(({ id }) => (ids.has(id) ? [] : id));
  }

  private get isOverflowing(): boolean {
    return this.source.order === "newest" && this.waiting.length >= MOST_WAITING;
  }

  /** Reads down to the last post that it had, or for one new post only down to that. */
  private async loadByIds(load: Load, change: Change, old?: Page<LoadedPost>): Promise<() => void> {
    const [known, bottom] = [old?.items ?? [], old?.items.at(-1)];
    const isPartial = change.kind === "post" && bottom !== undefined && isBelow(bottom, change);
    const floor = isPartial ? change : old?.next_cursor ? bottom : { id: "0" };
    const knownIds = idsOf(known);
    const isFlooded = (items: LoadedPost[]) => items.filter(({ id }) => !knownIds.has(id)).length >= MOST_WAITING;
    const fresh = await this.readUntil(load, (items) => {
      const last = items.at(-1);
      if (last && !(bottom && floor && isBelow(floor, last) && !isFlooded(items))) return 0;
      const count = known.filter((post) => (!last || isBelow(post, last)) && floor && !isBelow(post, floor)).length;
      return last && count > 0 ? count : Math.max(count, this.pageSize);
    });
    const last = fresh.items.at(-1);
    const keepsRest = last && fresh.next_cursor && (isPartial || (isFlooded(fresh.items) && !change.showsNew));
    const rest = keepsRest ? known.filter((post) => isBelow(post, last)) : [];
    return () => {
      this.take(fresh, load.began);
      this.pages = old && rest.length > 0 ? { ...old, items: [...fresh.items, ...rest] } : fresh;
    };
  }

  /** What was shown and still belongs, and what now stands below it. */
  private stillShown(bottom?: LoadedPost): LoadedPost[] {
    const [shownIds, loadedIds] = [idsOf(this.shown), idsOf(this.loaded)];
    const reposted = new Set(this.waiting.map((post) => post.repost_of?.id));
    if (this.source.order === "ranked") {
      // One that is no longer among the first may only have sunk.
      const mayStay = (post: Post) => this.paging.hasMore || reposted.has((post.repost_of ?? post).id);
      return this.shown.filter(
        (post) => loadedIds.has(post.id) || (mayStay(post) && !this.hub.posts.view(post.id)?.muted),
      );
    }
    const givingWay = this.shown.filter((post) => !loadedIds.has(post.id) && reposted.has((post.repost_of ?? post).id));
    const staying = this.loaded.filter((post) => shownIds.has(post.id) || (bottom && isBelow(post, bottom)));
    return [...staying, ...givingWay].sort(newestFirst);
  }

  private views(posts: LoadedPost[]): LoadedPost[] {
    return posts.flatMap(({ id, rank }) => {
      const post = this.hub.posts.view(id);
      return post ? (rank ? { ...post, rank } : post) : [];
    });
  }
}

const idsOf = (posts: Post[]) => new Set(posts.map(({ id }) => id));
const newestFirst = (one: { id: string }, other: { id: string }) => Number(BigInt(other.id) - BigInt(one.id));
const isBelow = (one: { id: string }, other: { id: string }) => newestFirst(one, other) > 0;
