import type { NewPost, Post } from "../types.js";
import type { HeldPosts } from "./held-posts.js";

const PREFIX = "sending:";

/** Whether the post only stands in for one that the server has not yet accepted. Nothing can be done to it. */
export const isSending = (post: Post): boolean => post.id.startsWith(PREFIX);

export interface Draft {
  standIn: Post;
  /** The posts that were held when it began, and so cannot be it. */
  earlier: Set<string>;
  /** Once the server has answered. */
  id?: string;
}

/** The user's new posts, from the moment when they are sent until the stores have read them back. */
export class Drafts {
  readonly all = new Set<Draft>();
  private count = 0;

  constructor(private readonly posts: HeldPosts) {}

  draft(user: string, fields: NewPost): Draft {
    const text = (value: string | number | null | undefined) => (value == null ? null : String(value));
    const [replyTo, quoteOf] = [text(fields.reply_to), text(fields.quote_of)];
    const parent = replyTo ? this.posts.view(replyTo) : undefined;
    const standIn: Post = {
      id: `${PREFIX}${++this.count}`,
      key: null,
      author: { id: user, name: null, avatar_url: null, extra: {} },
      text: fields.text ?? "",
      visibility: fields.visibility ?? "public",
      tags: fields.tags ?? [],
      extra: fields.extra ?? {},
      kind: fields.kind ?? null,
      mentions: fields.mentions?.map(String) ?? [],
      group: parent?.group ?? text(fields.group),
      created_at: new Date().toISOString(),
      edited_at: null,
      reply_to: replyTo,
      reply_to_author: parent?.author.id ?? null,
      quote_of: quoteOf ? (this.posts.view(quoteOf) ?? { id: quoteOf }) : null,
      repost_of: null,
      counts: { likes: 0, replies: 0, reposts: 0 },
      reactions: {},
      liked: false,
      own_reactions: [],
      reposted: null,
      muted: false,
    };
    return { standIn, earlier: new Set(this.posts.ids()) };
  }

  /** Those that a store lacks, oldest first. A load can bring a post before its own answer has told its id. */
  missingFrom(present: Post[]): Post[] {
    return [...this.all].flatMap((draft) =>
      present.some((post) => isOf(draft, post)) ? [] : ((draft.id ? this.posts.view(draft.id) : draft.standIn) ?? []),
    );
  }

  has(post: Post): boolean {
    return [...this.all].some((draft) => isOf(draft, post));
  }

  heldIds(): string[] {
    return [...this.all].flatMap((draft) => draft.id ?? []);
  }
}

function isOf({ id, standIn, earlier }: Draft, post: Post): boolean {
  if (id) return post.id === id;
  const isAlike =
    post.author.id === standIn.author.id && post.text === standIn.text && post.reply_to === standIn.reply_to;
  return isAlike && !earlier.has(post.id);
}
