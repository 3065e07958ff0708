import type { Notification, Page } from "../types.js";
import type { Change } from "./hub.js";
import { type ListState, PagedStore } from "./paged.js";

type NotificationPage = Page<Notification> & { unread: number };

export interface BellState extends ListState<Notification> {
  unread: number;
}

/** The user's notifications, latest first. */
export class BellStore extends PagedStore<NotificationPage, BellState> {
  override heldIds(): string[] {
    return this.pages?.items.flatMap(({ post }) => post?.id ?? []) ?? [];
  }

  protected state(): BellState {
    const { posts, overlays } = this.hub;
    const items = (this.pages?.items ?? []).flatMap((each) => {
      const post = each.post && posts.view(each.post.id);
      return post === undefined ? [] : overlays.apply("notification", each.id, { ...each, post });
    });
    return { items, unread: overlays.apply("unread", undefined, this.pages?.unread ?? 0), ...this.paging };
  }

  protected dependsOn({ kind }: Change): boolean {
    return kind !== "post" && kind !== "reactions";
  }

  protected override take({ items }: NotificationPage, began: number): void {
    for (const { post } of items) if (post) this.hub.posts.take(post, began);
  }
}
