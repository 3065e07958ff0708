import type { Client } from "../client.js";
import type { Filters, Group, Listed, Page, Post, Profile, Query, UserReaction } from "../types.js";
import { Actions } from "./actions.js";
import { BellStore } from "./bell.js";
import { type FeedSource, FeedStore } from "./feed.js";
import { Hub, type SessionOptions } from "./hub.js";
import { ListStore } from "./list.js";
import type { Paging, ReadPage } from "./paged.js";
import { foldTag } from "./tags.js";
import { ThreadStore } from "./thread.js";
import { ValueStore } from "./value.js";
import type { Connection } from "./watcher.js";

/** Which posts a feed has. With none of the first seven fields, it is the user's home. */
export interface FeedQuery extends Filters, Paging {
  ranked?: boolean;
  /** Their posts. */
  author?: string;
  tag?: string;
  group?: string;
  /** One of the user's own. */
  list?: string;
  /** The posts that the user gave this kind of reaction, such as `bookmark`. */
  reacted?: string;
  /** The reposts of this post. */
  repostsOf?: string;
}

/** Which ids a list has: a user's followers or followees, the members of a group or a list, or the user's own choices. */
export type ListQuery = Paging &
  (
    | { of: "followers" | "following"; user: string }
    | { of: "group" | "list"; id: string }
    | { of: "requests" | "blocks" | "mutes" | "tags" | "groups" | "lists" }
  );

/** One user's stores and actions. Making a store costs nothing: it loads, and stays live, while it has a subscriber. */
export class Session extends Actions {
  constructor(
    readonly client: Client,
    readonly user: string,
    options: SessionOptions = {},
  ) {
    super(new Hub(client, user, options));
  }

  feed({ pageSize, ...query }: FeedQuery = {}): FeedStore {
    return new FeedStore(this.hub, this.sourceOf(query), { pageSize });
  }

  thread(post: string, { pageSize, depth }: Paging & Pick<Query<"get_thread">, "depth"> = {}): ThreadStore {
    const query = { depth, viewer: this.user };
    return new ThreadStore(this.hub, (page) => this.client.getThread(post, { ...query, ...page }), { pageSize });
  }

  profile(user = this.user): ValueStore<Profile> {
    return new ValueStore(this.hub, {
      read: (options) => this.client.getProfile(user, { viewer: this.user, ...options }),
      view: (profile) => this.hub.overlays.apply("profile", user, profile),
      dependsOn: user === this.user ? ["notifications"] : [], // a new follower rings the bell
    });
  }

  group(group: string): ValueStore<Group> {
    return new ValueStore(this.hub, {
      read: (options) => this.client.getGroup(group, { viewer: this.user, ...options }),
      view: (value) => this.hub.overlays.apply("group", group, value),
    });
  }

  bell({ pageSize, kind }: Paging & Pick<Query<"list_notifications">, "kind"> = {}): BellStore {
    return new BellStore(this.hub, (page) => this.client.listNotifications(this.user, { kind, ...page }), { pageSize });
  }

  /** The count alone, for a badge. */
  unread(): ValueStore<number> {
    return new ValueStore(this.hub, {
      read: async (options) => (await this.client.unreadNotifications(this.user, options)).unread,
      view: (unread) => this.hub.overlays.apply("unread", undefined, unread),
      dependsOn: ["notifications", "posts"],
    });
  }

  list(query: ListQuery): ListStore<Listed> {
    const isOwn = !("user" in query) || query.user === this.user;
    const name = "id" in query ? `${query.of}/${query.id}` : query.of;
    const view = (items: Listed[]) => (isOwn ? this.hub.overlays.apply("list", name, items) : items);
    const rings = query.of === "requests" || query.of === "followers";
    return new ListStore(
      this.hub,
      { read: this.readerOf(query), view, dependsOn: rings ? ["notifications"] : [] },
      query,
    );
  }

  /** Who gave a post this kind of reaction, latest first. */
  reactions(post: string, { kind, pageSize }: Paging & { kind?: string } = {}): ListStore<UserReaction> {
    const read: ReadPage<Page<UserReaction>> = (page) =>
      this.client.listReactions(post, { kind, viewer: this.user, ...page });
    return new ListStore(this.hub, { read, dependsOn: ["reactions", "notifications", "posts"] }, { pageSize });
  }

  /** The state of the session's stream. */
  connection(): ValueStore<Connection> {
    const { watcher } = this.hub;
    return new ValueStore(this.hub, {
      read: () => Promise.resolve(watcher.connection),
      view: () => watcher.connection,
    });
  }

  /** Reads every store again, as after a write that you made with the client itself. */
  refresh(): Promise<void> {
    return this.hub.settle({ kind: "anything" });
  }

  private sourceOf({ ranked, author, tag, group, list, reacted, repostsOf, ...filters }: FeedQuery): FeedSource {
    const { client, user } = this;
    const viewed = { viewer: user, ...filters };
    const newest = (read: FeedSource["read"], belongs: (post: Post) => boolean = () => false): FeedSource => ({
      read,
      order: "newest",
      takes: (post) =>
        !post.reply_to && belongs(post) && (!filters.kind?.length || filters.kind.includes(post.kind ?? "")),
    });
    if (author !== undefined)
      return newest(
        (page) => client.listPosts(author, { ...viewed, ...page }),
        () => author === user,
      );
    if (group !== undefined)
      return newest(
        (page) => client.listGroupPosts(group, { ...viewed, ...page }),
        (post) => post.group === group,
      );
    if (tag !== undefined) {
      const hasTag = (post: Post) => post.visibility === "public" && post.tags.map(foldTag).includes(foldTag(tag));
      return newest((page) => client.listTagPosts(tag, { ...viewed, ...page }), hasTag);
    }
    if (list !== undefined) return newest((page) => client.listTimeline(user, list, { ...filters, ...page }));
    if (repostsOf !== undefined) return newest((page) => client.listReposts(repostsOf, { viewer: user, ...page }));
    if (reacted !== undefined)
      return { read: (page) => client.listReactedPosts(user, { kind: reacted, ...page }), order: "reacted" };
    if (ranked) return { read: (page) => client.rankedHome(user, { ...filters, ...page }), order: "ranked" };
    return newest(
      (page) => client.home(user, { ...filters, ...page }),
      () => true,
    );
  }

  private readerOf(query: ListQuery): ReadPage<Page<Listed>> {
    const { client, user } = this;
    switch (query.of) {
      case "followers":
        return (page) => client.listFollowers(query.user, page);
      case "following":
        return (page) => client.listFollowing(query.user, page);
      case "group":
        return (page) => client.listGroupMembers(query.id, page);
      case "list":
        return (page) => client.listMembers(user, query.id, page);
      case "requests":
        return (page) => client.listFollowRequests(user, page);
      case "blocks":
        return (page) => client.listBlocks(user, page);
      case "mutes":
        return (page) => client.listMutes(user, page);
      case "tags":
        return (page) => client.listTags(user, page);
      case "groups":
        return (page) => client.listGroups(user, page);
      case "lists":
        return (page) => client.listLists(user, page);
    }
  }
}
