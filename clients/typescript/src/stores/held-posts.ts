import { dequal } from "dequal/lite";

import { isServed, type Post, type PostReference } from "../types.js";
import type { Overlays } from "./overlays.js";

interface Held {
  /** Its links are bare ids. Null if it is not served. */
  post: Post | null;
  began: number;
  lastView?: Post;
}

const LINKS = ["quote_of", "repost_of"] as const;

/** Each post, once. Stores keep only ids, so a change shows wherever the post does. */
export class HeldPosts {
  private held = new Map<string, Held>();

  constructor(private readonly overlays: Overlays) {}

  get size(): number {
    return this.held.size;
  }

  ids(): Iterable<string> {
    return this.held.keys();
  }

  /** A bare reference says that the post is not served. `began` is when the request began. */
  take(answer: Post | PostReference, began: number): void {
    this.put(answer, began);
    // The links of an embedded post are always bare, so they say nothing.
    for (const link of LINKS) if (isServed(answer) && answer[link]) this.put(answer[link], began);
  }

  /** As the server would send it, after the user's actions. It is the same object until it changes. */
  view(id: string): Post | undefined {
    const [held, flat] = [this.held.get(id), this.flat(id)];
    if (!held || !flat) return undefined;
    const whole = (link: PostReference | null) => link && (this.flat(link.id) ?? link);
    const post = { ...flat, quote_of: whole(flat.quote_of), repost_of: whole(flat.repost_of) };
    if (post.repost_of && !isServed(post.repost_of)) return undefined;
    return (held.lastView = held.lastView && dequal(held.lastView, post) ? held.lastView : post);
  }

  keepOnly(ids: string[]): void {
    const linked = ids.flatMap((id) => LINKS.flatMap((link) => this.held.get(id)?.post?.[link]?.id ?? []));
    const kept = new Set([...ids, ...linked]);
    this.held = new Map([...this.held].filter(([id]) => kept.has(id)));
  }

  private flat(id: string): Post | null {
    return this.overlays.apply("post", id, this.held.get(id)?.post ?? null);
  }

  private put(answer: Post | PostReference, began: number): void {
    const held = this.held.get(answer.id);
    if (held && held.began > began) return;
    this.held.set(answer.id, { ...held, post: isServed(answer) ? flattened(answer) : null, began });
  }
}

/** Without what only one page says about it. */
function flattened(answer: Post): Post {
  const post: Post & { rank?: unknown; depth?: unknown } = { ...answer };
  for (const link of LINKS) post[link] &&= { id: post[link].id };
  delete post.rank;
  delete post.depth;
  return post;
}
