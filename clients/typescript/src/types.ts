/** Short names for the generated types. A newer server may add fields, and values to any union of strings. */

import type { components, operations } from "./schema.js";

type Schemas = components["schemas"];

export type Author = Schemas["Author"];
export type Explanation = Schemas["Explanation"];
export type Followee = Schemas["Followee"];
export type FollowOptions = Schemas["FollowOptions"];
export type Group = Schemas["Group"];
export type GroupChanges = Schemas["GroupChanges"];
export type Listed = Schemas["Listed"];
export type MissingReply = Schemas["MissingReply"];
export type NewNotification = Schemas["NewNotification"];
export type NewPost = Schemas["NewPost"];
export type Notification = Schemas["Notification"];
export type Post = Schemas["Post"];
export type PostChanges = Schemas["PostChanges"];
export type PostReference = Schemas["PostReference"];
export type Profile = Schemas["Profile"];
export type ProfileChanges = Schemas["ProfileChanges"];
export type Rank = Schemas["Rank"];
export type Relation = Schemas["Relation"];
export type Reply = Schemas["Reply"];
export type Status = Schemas["Status"];
export type Thread = Schemas["Thread"];
export type UserReaction = Schemas["UserReaction"];
export type Visibility = Post["visibility"];

export interface Page<Item> {
  items: Item[];
  next_cursor: string | null;
}

export interface Cancellable {
  signal?: AbortSignal;
}

/** The query parameters of a route, by the name that the API reference gives it. */
export type Query<Name extends keyof operations> = NonNullable<operations[Name]["parameters"]["query"]> & Cancellable;

export type Filters = Pick<Query<"home">, "kind" | "replies" | "reposts">;

/** Whether a link, an ancestor or a reply is a whole post. One that the viewer is not served has little but its id. */
export const isServed = <T extends PostReference>(post: T | null | undefined): post is T & Post =>
  post != null && "author" in post;
