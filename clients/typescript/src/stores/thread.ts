import { isServed, type MissingReply, type Post, type PostReference, type Reply, type Thread } from "../types.js";
import type { Change } from "./hub.js";
import { type ListState, PagedStore } from "./paged.js";

export interface ThreadState extends ListState<Reply | MissingReply> {
  post: Post | undefined;
  ancestors: (Post | PostReference)[];
}

/** A post, what it answers, and the replies below it. */
export class ThreadStore extends PagedStore<Thread, ThreadState> {
  override heldIds(): string[] {
    return this.pages ? postsOf(this.pages).map(({ id }) => id) : [];
  }

  protected state(): ThreadState {
    const { posts, drafts } = this.hub;
    const post = this.pages && posts.view(this.pages.post.id);
    const ancestors = (this.pages?.ancestors ?? []).map(({ id }) => posts.view(id) ?? { id });
    const items = (this.pages?.items ?? []).map(({ id, reply_to, depth }): Reply | MissingReply => {
      const reply = posts.view(id);
      return reply ? { ...reply, depth } : { id, reply_to: reply_to ?? "", depth };
    });
    for (const draft of post ? drafts.missingFrom(items.filter(isServed)) : []) {
      const parent = items.findIndex(({ id }) => id === draft.reply_to);
      if (parent < 0 && draft.reply_to !== post?.id) continue;
      const depth = (items[parent]?.depth ?? 0) + 1;
      const next = items.findIndex((item, index) => index > parent && item.depth < depth);
      items.splice(next < 0 ? items.length : next, 0, { ...draft, depth });
    }
    return { post, ancestors, items, ...this.paging };
  }

  protected dependsOn({ kind }: Change): boolean {
    // A reply by a stranger is not on the stream, but one to the user's own post rings the bell.
    return kind !== "post" && kind !== "reactions";
  }

  protected override take(page: Thread, began: number): void {
    for (const post of postsOf(page)) this.hub.posts.take(post, began);
  }
}

const postsOf = ({ ancestors, post, items }: Thread) => [...ancestors, post, ...items];
