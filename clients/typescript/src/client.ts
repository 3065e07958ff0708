import { InvalidInput } from "./errors.js";
import { Routes } from "./routes.js";
import { streamOf, type StreamOptions } from "./stream.js";
import { type ClientOptions, Transport } from "./transport.js";
import type {
  Cancellable,
  FollowOptions,
  GroupChanges,
  NewNotification,
  NewPost,
  PostChanges,
  ProfileChanges,
  Query,
} from "./types.js";

/** It need only differ from the same user's others that day. `crypto` is missing in React Native and in Node 18. */
export const newIdempotencyKey = (): string =>
  [Date.now(), Math.random(), Math.random()].map((each) => each.toString(36)).join("");

/** A method for each route. A post is named by its id, or by `key:` and its key. */
export class Client {
  private readonly transport: Transport;
  private readonly routes: Routes;

  constructor(url: string, options: ClientOptions = {}) {
    this.transport = new Transport(url, options);
    this.routes = new Routes(this.transport);
  }

  /** A first page has the `poll` token for `newPosts` and `stream`. */
  home(user: string, query?: Query<"home">) {
    return this.routes.pages("/v1/users/{user}/home", [user], query);
  }

  rankedHome(user: string, query?: Query<"ranked_home">) {
    return this.routes.pages("/v1/users/{user}/home/ranked", [user], query);
  }

  /** Call again with the answer's `poll`: at once if it has `more`. */
  newPosts(user: string, poll: string, query?: Omit<Query<"new_posts">, "poll">) {
    return this.routes.get("/v1/users/{user}/home/new", [user], { ...query, poll });
  }

  /** Home's changes from `poll` on, or from now. It reconnects by itself, and misses nothing. */
  stream(user: string, options: StreamOptions = {}) {
    return streamOf(this.transport, user, options);
  }

  explain(user: string, post: string, query?: Query<"explain">) {
    return this.routes.get("/v1/users/{user}/home/explain/{id}", [user, post], query);
  }

  listPosts(user: string, query?: Query<"list_posts">) {
    return this.routes.pages("/v1/users/{user}/posts", [user], query);
  }

  /** Its own retries cannot post twice. For retries of yours, pass the same `key` or `idempotencyKey`. */
  async createPost(user: string, post: NewPost, { idempotencyKey = newIdempotencyKey() } = {}) {
    if (!/^[!-~]+$/.test(idempotencyKey))
      throw new InvalidInput("idempotencyKey: expected ASCII characters, with no space");
    return this.routes.send("post", "/v1/users/{user}/posts", [user], post, { "Idempotency-Key": idempotencyKey });
  }

  editPost(user: string, post: string, changes: PostChanges) {
    return this.routes.send("patch", "/v1/users/{user}/posts/{id}", [user, post], changes);
  }

  deletePost(user: string, post: string) {
    return this.routes.send("delete", "/v1/users/{user}/posts/{id}", [user, post]);
  }

  getPost(post: string, query?: Query<"get_post">) {
    return this.routes.get("/v1/posts/{id}", [post], query);
  }

  /** Those that are served to the viewer, in the order asked. */
  async getPosts(posts: readonly string[], query?: Omit<Query<"get_posts">, "ids">) {
    if (posts.some((post) => post.includes(",")))
      throw new InvalidInput("posts: a key with a comma cannot be listed. Use `getPost`");
    return this.routes.get("/v1/posts", [], { ...query, ids: posts.join(",") });
  }

  listReplies(post: string, query?: Query<"list_replies">) {
    return this.routes.pages("/v1/posts/{id}/replies", [post], query);
  }

  getThread(post: string, query?: Query<"get_thread">) {
    return this.routes.pages("/v1/posts/{id}/thread", [post], query);
  }

  hide(post: string) {
    return this.routes.send("put", "/v1/posts/{id}/hidden", [post]);
  }

  unhide(post: string) {
    return this.routes.send("delete", "/v1/posts/{id}/hidden", [post]);
  }

  like(user: string, post: string) {
    return this.routes.send("put", "/v1/users/{user}/likes/{id}", [user, post]);
  }

  unlike(user: string, post: string) {
    return this.routes.send("delete", "/v1/users/{user}/likes/{id}", [user, post]);
  }

  react(user: string, post: string, kind: string) {
    return this.routes.send("put", "/v1/users/{user}/reactions/{id}/{kind}", [user, post, kind]);
  }

  unreact(user: string, post: string, kind: string) {
    return this.routes.send("delete", "/v1/users/{user}/reactions/{id}/{kind}", [user, post, kind]);
  }

  listReactions(post: string, query?: Query<"list_reactions">) {
    return this.routes.pages("/v1/posts/{id}/reactions", [post], query);
  }

  /** With the kind `bookmark`, the user's bookmarks. */
  listReactedPosts(user: string, query?: Query<"list_reacted_posts">) {
    return this.routes.pages("/v1/users/{user}/reactions", [user], query);
  }

  repost(user: string, post: string) {
    return this.routes.send("put", "/v1/users/{user}/reposts/{id}", [user, post]);
  }

  unrepost(user: string, post: string) {
    return this.routes.send("delete", "/v1/users/{user}/reposts/{id}", [user, post]);
  }

  listReposts(post: string, query?: Query<"list_reposts">) {
    return this.routes.pages("/v1/posts/{id}/reposts", [post], query);
  }

  getProfile(user: string, query?: Query<"get_profile">) {
    return this.routes.get("/v1/users/{user}", [user], query);
  }

  updateProfile(user: string, changes: ProfileChanges) {
    return this.routes.send("patch", "/v1/users/{user}", [user], changes);
  }

  /** Erases the user for good. */
  deleteUser(user: string) {
    return this.routes.send("delete", "/v1/users/{user}", [user]);
  }

  /** Up to 100, in the order asked, without those who are deleted. */
  getProfiles(users: readonly string[], query?: Omit<Query<"get_profiles">, "id">) {
    return this.routes.get("/v1/users", [], { ...query, id: [...users] });
  }

  /** What the user wrote and chose, as events, one a line. */
  exportUser(user: string, options?: Cancellable) {
    return this.routes.text("/v1/users/{user}/export", [user], options);
  }

  suspend(user: string) {
    return this.routes.send("put", "/v1/users/{user}/suspended", [user]);
  }

  unsuspend(user: string) {
    return this.routes.send("delete", "/v1/users/{user}/suspended", [user]);
  }

  /** Gives nothing once the user follows, and the state `requested` if a private target must approve. */
  follow(user: string, target: string, options?: FollowOptions) {
    return this.routes.send("put", "/v1/users/{user}/following/{target}", [user, target], options);
  }

  unfollow(user: string, target: string) {
    return this.routes.send("delete", "/v1/users/{user}/following/{target}", [user, target]);
  }

  listFollowing(user: string, query?: Query<"list_following">) {
    return this.routes.pages("/v1/users/{user}/following", [user], query);
  }

  listFollowers(user: string, query?: Query<"list_followers">) {
    return this.routes.pages("/v1/users/{user}/followers", [user], query);
  }

  listFollowRequests(user: string, query?: Query<"list_follow_requests">) {
    return this.routes.pages("/v1/users/{user}/follow-requests", [user], query);
  }

  approveFollower(user: string, follower: string) {
    return this.routes.send("put", "/v1/users/{user}/followers/{follower}", [user, follower]);
  }

  /** It also rejects a request. */
  removeFollower(user: string, follower: string) {
    return this.routes.send("delete", "/v1/users/{user}/followers/{follower}", [user, follower]);
  }

  block(user: string, target: string) {
    return this.routes.send("put", "/v1/users/{user}/blocks/{target}", [user, target]);
  }

  unblock(user: string, target: string) {
    return this.routes.send("delete", "/v1/users/{user}/blocks/{target}", [user, target]);
  }

  listBlocks(user: string, query?: Query<"list_blocks">) {
    return this.routes.pages("/v1/users/{user}/blocks", [user], query);
  }

  mute(user: string, target: string) {
    return this.routes.send("put", "/v1/users/{user}/mutes/{target}", [user, target]);
  }

  unmute(user: string, target: string) {
    return this.routes.send("delete", "/v1/users/{user}/mutes/{target}", [user, target]);
  }

  listMutes(user: string, query?: Query<"list_mutes">) {
    return this.routes.pages("/v1/users/{user}/mutes", [user], query);
  }

  listTagPosts(tag: string, query?: Query<"list_tag_posts">) {
    return this.routes.pages("/v1/tags/{tag}/posts", [tag], query);
  }

  followTag(user: string, tag: string) {
    return this.routes.send("put", "/v1/users/{user}/tags/{tag}", [user, tag]);
  }

  unfollowTag(user: string, tag: string) {
    return this.routes.send("delete", "/v1/users/{user}/tags/{tag}", [user, tag]);
  }

  listTags(user: string, query?: Query<"list_tags">) {
    return this.routes.pages("/v1/users/{user}/tags", [user], query);
  }

  getGroup(group: string, query?: Query<"get_group">) {
    return this.routes.get("/v1/groups/{group}", [group], query);
  }

  updateGroup(group: string, changes: GroupChanges) {
    return this.routes.send("patch", "/v1/groups/{group}", [group], changes);
  }

  listGroupPosts(group: string, query?: Query<"list_group_posts">) {
    return this.routes.pages("/v1/groups/{group}/posts", [group], query);
  }

  listGroupMembers(group: string, query?: Query<"list_group_members">) {
    return this.routes.pages("/v1/groups/{group}/members", [group], query);
  }

  joinGroup(user: string, group: string) {
    return this.routes.send("put", "/v1/users/{user}/groups/{group}", [user, group]);
  }

  leaveGroup(user: string, group: string) {
    return this.routes.send("delete", "/v1/users/{user}/groups/{group}", [user, group]);
  }

  listGroups(user: string, query?: Query<"list_groups">) {
    return this.routes.pages("/v1/users/{user}/groups", [user], query);
  }

  addToList(user: string, list: string, target: string) {
    return this.routes.send("put", "/v1/users/{user}/lists/{list}/members/{target}", [user, list, target]);
  }

  removeFromList(user: string, list: string, target: string) {
    return this.routes.send("delete", "/v1/users/{user}/lists/{list}/members/{target}", [user, list, target]);
  }

  listLists(user: string, query?: Query<"list_lists">) {
    return this.routes.pages("/v1/users/{user}/lists", [user], query);
  }

  listMembers(user: string, list: string, query?: Query<"list_members">) {
    return this.routes.pages("/v1/users/{user}/lists/{list}/members", [user, list], query);
  }

  /** The posts of the list's members. */
  listTimeline(user: string, list: string, query?: Query<"list_timeline">) {
    return this.routes.pages("/v1/users/{user}/lists/{list}/posts", [user, list], query);
  }

  listNotifications(user: string, query?: Query<"list_notifications">) {
    return this.routes.pages("/v1/users/{user}/notifications", [user], query);
  }

  /** Sending a user the same `key` again changes nothing. */
  sendNotification(user: string, notification: NewNotification) {
    return this.routes.send("post", "/v1/users/{user}/notifications", [user], notification);
  }

  unreadNotifications(user: string, options?: Cancellable) {
    return this.routes.get("/v1/users/{user}/notifications/unread", [user], options);
  }

  /** `until` is the `at` of the newest group that the user was shown, as the server spelt it: a `Date` would round it. */
  markNotificationsSeen(user: string, until: string) {
    return this.routes.send("put", "/v1/users/{user}/notifications/seen", [user], { until });
  }

  publishEvents(events: Iterable<object>) {
    return this.routes.sendLines("/v1/events", events);
  }

  leaseNode() {
    return this.routes.send("post", "/v1/nodes", []);
  }

  status(options?: Cancellable) {
    return this.routes.get("/v1/status", [], options);
  }

  metrics(options?: Cancellable) {
    return this.routes.text("/metrics", [], options);
  }

  recentAuthors(query?: Query<"recent_authors">) {
    return this.routes.get("/v1/recent-authors", [], query);
  }

  healthz(options?: Cancellable) {
    return this.routes.get("/healthz", [], options);
  }

  readyz(options?: Cancellable) {
    return this.routes.get("/readyz", [], options);
  }
}
