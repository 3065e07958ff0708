export { Client } from "./client.js";
export type { Token } from "./credential.js";
export {
  Conflict,
  FeedloomError,
  Forbidden,
  InvalidInput,
  NotFound,
  PollExpired,
  RateLimited,
  Unauthorized,
  Unavailable,
} from "./errors.js";
export type { Paged } from "./routes.js";
export type { BellState, BellStore } from "./stores/bell.js";
export { isSending } from "./stores/drafts.js";
export type { FeedPost, FeedState, FeedStore } from "./stores/feed.js";
export type { SessionOptions } from "./stores/hub.js";
export type { ListStore } from "./stores/list.js";
export type { ListState } from "./stores/paged.js";
export { type FeedQuery, type ListQuery, Session } from "./stores/session.js";
export type { LoadState, Store } from "./stores/store.js";
export { foldTag } from "./stores/tags.js";
export type { ThreadState, ThreadStore } from "./stores/thread.js";
export type { ValueStore } from "./stores/value.js";
export type { Connection } from "./stores/watcher.js";
export type { StreamEvent, StreamOptions } from "./stream.js";
export type { ClientOptions } from "./transport.js";
export * from "./types.js";
