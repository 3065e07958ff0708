import { newIdempotencyKey } from "../client.js";
import { Conflict } from "../errors.js";
import { isServed, type NewPost, type Post, type PostChanges, type ProfileChanges, type Relation } from "../types.js";
import type { Hub } from "./hub.js";
import type { Overlay } from "./overlays.js";
import { foldTag } from "./tags.js";
import { Writes } from "./writes.js";

/** Marks a `reposted` whose id is not known yet. */
const SOME_REPOST = "sending";
const MOST_DOUBTFUL = 100;

/** What a user does. Each shows at once in every store, and rolls back and rejects if the server does not accept it. */
export class Actions {
  private readonly writes: Writes;
  /** The `Idempotency-Key` of each post that failed, and may have been made all the same, by its content. */
  private readonly doubtful = new Map<string, string>();

  constructor(protected readonly hub: Hub) {
    this.writes = new Writes(hub);
  }

  /** Sending the same post again after an outage cannot make it twice. */
  async post(fields: Omit<NewPost, "repost_of">): Promise<Post> {
    const { client, user, drafts, posts } = this.hub;
    const [draft, content] = [drafts.draft(user, fields), JSON.stringify(fields)];
    const idempotencyKey = this.doubtful.get(content) ?? newIdempotencyKey();
    const parent = draft.standIn.reply_to ? posts.view(draft.standIn.reply_to) : undefined;
    drafts.all.add(draft);
    const post = await this.writes.run({
      subject: "new posts",
      shows: parent ? [counting(parent, "replies", +1)] : [],
      change: { kind: "posts", showsNew: !fields.reply_to },
      onEnd: () => drafts.all.delete(draft),
      send: async () => {
        const began = this.hub.tick();
        const made = await client.createPost(user, fields, { idempotencyKey }).catch((error: unknown) => {
          // A conflict says that it was made, and has been deleted since.
          if (error instanceof Conflict) this.doubtful.delete(content);
          else this.doubtful.set(content, idempotencyKey);
          for (const oldest of [...this.doubtful.keys()].slice(0, -MOST_DOUBTFUL)) this.doubtful.delete(oldest);
          throw error;
        });
        this.doubtful.delete(content);
        draft.id = made.id;
        posts.take(made, began);
        return made;
      },
    });
    return post as Post;
  }

  async edit(id: string, changes: PostChanges): Promise<void> {
    const edited_at = new Date().toISOString();
    await this.writes.run({
      subject: `post ${id}`,
      shows: [changing(id, (post) => ({ ...post, ...given(changes), edited_at }))],
      change: { kind: "posts" },
      post: id,
      send: () => this.hub.client.editPost(this.hub.user, id, changes),
    });
  }

  async delete(id: string): Promise<void> {
    await this.writes.run({
      subject: `post ${id}`,
      shows: [{ kind: "post", id, apply: () => null }],
      change: { kind: "posts" },
      post: id,
      send: () => this.hub.client.deletePost(this.hub.user, id),
    });
  }

  like(id: string, on = true): Promise<void> {
    return this.react(id, "like", on);
  }

  bookmark(id: string, on = true): Promise<void> {
    return this.react(id, "bookmark", on);
  }

  /** Like `repost`, it acts on the original if it is given a repost. */
  async react(postId: string, kind: string, on = true): Promise<void> {
    const { client, user } = this.hub;
    const [id, post] = this.originalOf(postId);
    await this.writes.run({
      subject: `reaction ${id} ${kind}`,
      isSwitch: true,
      shows: post ? [reacting(post, kind, on)] : [],
      change: { kind: "reactions" },
      post: id,
      send: () => (on ? client.react(user, id, kind) : client.unreact(user, id, kind)),
    });
  }

  async repost(postId: string, on = true): Promise<void> {
    const { client, user } = this.hub;
    const [id, post] = this.originalOf(postId);
    const reposted = on ? (post?.reposted ?? SOME_REPOST) : null;
    const marking = changing(id, (each) => ({ ...each, reposted }));
    await this.writes.run({
      subject: `repost ${id}`,
      isSwitch: true,
      shows: post ? [counting(post, "reposts", Number(on) - Number(post.reposted !== null)), marking] : [],
      change: { kind: "posts" },
      post: id,
      send: () => (on ? client.repost(user, id) : client.unrepost(user, id)),
    });
  }

  /** For a private account, it asks to follow, or withdraws the request. */
  follow(target: string, on = true): Promise<void> {
    const { client, user } = this.hub;
    const relating = relation(target, ({ following }, isPrivate) => {
      const requested = on && isPrivate && !following;
      return { following: on && !requested, requested };
    });
    const send = () => (on ? client.follow(user, target) : client.unfollow(user, target));
    return this.choose(
      `follow ${target}`,
      true,
      [relating, ...(on ? [] : [listing("following", target, false)])],
      send,
    );
  }

  mute(target: string, on = true): Promise<void> {
    const { client, user } = this.hub;
    const shows = [relation(target, () => ({ muting: on })), listing("mutes", target, on)];
    return this.choose(`mute ${target}`, !on, shows, () =>
      on ? client.mute(user, target) : client.unmute(user, target),
    );
  }

  block(target: string, on = true): Promise<void> {
    const { client, user } = this.hub;
    const shows = [relation(target, () => ({ blocking: on })), listing("blocks", target, on)];
    return this.choose(`block ${target}`, !on, shows, () =>
      on ? client.block(user, target) : client.unblock(user, target),
    );
  }

  /** False rejects their request, or removes them if they follow already. */
  approve(follower: string, on = true): Promise<void> {
    const { client, user } = this.hub;
    const relating = relation(follower, () => ({ followed_by: on, requested_by: false }));
    const shows = [relating, listing("requests", follower, false), listing("followers", follower, on)];
    const send = () => (on ? client.approveFollower(user, follower) : client.removeFollower(user, follower));
    return this.choose(`follower ${follower}`, false, shows, send);
  }

  followTag(tag: string, on = true): Promise<void> {
    const { client, user } = this.hub;
    const send = () => (on ? client.followTag(user, tag) : client.unfollowTag(user, tag));
    return this.choose(`tag ${foldTag(tag)}`, true, [listing("tags", foldTag(tag), on)], send);
  }

  join(group: string, on = true): Promise<void> {
    const { client, user } = this.hub;
    const joining: Overlay = { kind: "group", id: group, apply: (each) => ({ ...each, member: on }) };
    const send = () => (on ? client.joinGroup(user, group) : client.leaveGroup(user, group));
    return this.choose(`group ${group}`, true, [joining, listing("groups", group, on)], send);
  }

  addToList(list: string, target: string, on = true): Promise<void> {
    const { client, user } = this.hub;
    const shows = [listing(`list/${list}`, target, on), ...(on ? [listing("lists", list, true)] : [])];
    const send = () => (on ? client.addToList(user, list, target) : client.removeFromList(user, list, target));
    return this.choose(`list ${list}/${target}`, false, shows, send);
  }

  async updateProfile(changes: ProfileChanges): Promise<void> {
    const { client, user } = this.hub;
    await this.writes.run({
      subject: "profile",
      shows: [{ kind: "profile", id: user, apply: (profile) => ({ ...profile, ...given(changes) }) }],
      change: { kind: "anything" },
      send: () => client.updateProfile(user, changes),
    });
  }

  /** `until` is the `at` of the newest notification that the user was shown. */
  async markSeen(until: string): Promise<void> {
    const { client, user } = this.hub;
    const isCovered = (at: string) => Date.parse(at) <= Date.parse(until);
    await this.writes.run({
      subject: "seen",
      shows: [
        { kind: "unread", apply: () => 0 },
        { kind: "notification", apply: (each) => ({ ...each, seen: each.seen || isCovered(each.at) }) },
      ],
      change: { kind: "notifications" },
      send: () => client.markNotificationsSeen(user, until),
    });
  }

  private async choose(subject: string, showsNew: boolean, shows: Overlay[], send: () => Promise<unknown>) {
    await this.writes.run({ subject, isSwitch: true, shows, change: { kind: "anything", showsNew }, send });
  }

  private originalOf(id: string): [string, Post | undefined] {
    const post = this.hub.posts.view(id);
    return isServed(post?.repost_of) ? [post.repost_of.id, post.repost_of] : [id, post];
  }
}

const given = <T extends object>(changes: T) =>
  Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== undefined)) as T;

const changing = (id: string, change: (post: Post) => Post): Overlay => ({
  kind: "post",
  id,
  apply: (post) => post && change(post),
});

/** The count is fixed now, since the server's own follows a moment after the write, and would flicker. */
function counting(post: Post, name: keyof Post["counts"], added: number): Overlay {
  const count = Math.max(0, post.counts[name] + added);
  return changing(post.id, (each) => ({ ...each, counts: { ...each.counts, [name]: count } }));
}

function reacting(post: Post, kind: string, on: boolean): Overlay {
  const added = Number(on) - Number(post.own_reactions.includes(kind));
  const before = kind === "like" ? post.counts.likes : Object.hasOwn(post.reactions, kind) ? post.reactions[kind] : 0;
  const count = Math.max(0, (before ?? 0) + added);
  return changing(post.id, (each) => {
    const own_reactions = [...each.own_reactions.filter((other) => other !== kind), ...(on ? [kind] : [])].sort();
    if (kind === "bookmark") return { ...each, own_reactions };
    if (kind === "like") return { ...each, own_reactions, liked: on, counts: { ...each.counts, likes: count } };
    const counted = Object.entries({ ...each.reactions, [kind]: count }).filter(([, number]) => number > 0);
    return { ...each, own_reactions, reactions: Object.fromEntries(counted) };
  });
}

const relation = (id: string, change: (before: Relation, isPrivate: boolean) => Partial<Relation>): Overlay => ({
  kind: "profile",
  id,
  apply: (profile) =>
    profile.relation
      ? { ...profile, relation: { ...profile.relation, ...change(profile.relation, profile.private) } }
      : profile,
});

const listing = (list: string, id: string, on: boolean): Overlay => ({
  kind: "list",
  id: list,
  apply: (items) => {
    if (!on) return items.filter((each) => each.id !== id);
    return items.some((each) => each.id === id) ? items : [...items, { id }];
  },
});
