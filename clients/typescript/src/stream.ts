import { createParser, type EventSourceMessage } from "eventsource-parser";

import { FeedloomError, isTemporary, PollExpired, Unavailable } from "./errors.js";
import { asFeedloomError, type Transport } from "./transport.js";
import type { Post, PostReference, Query } from "./types.js";
import { urlOf } from "./urls.js";
import { backOffMs, Deadline, pause } from "./waiting.js";

const SILENT_MS = 65_000; // over two heartbeats, at their slowest

/** `poll` is the token that resumes after the event. */
export type StreamEvent = { poll: string } & (
  | { kind: "post" | "edit"; id: string; post: Post }
  | { kind: "delete"; id: string }
  | { kind: "notifications"; unread: number }
);

export interface StreamOptions extends Omit<Query<"stream">, "access_token"> {
  /** Is told each time that the stream connects, or loses its connection. */
  onConnection?: (isOpen: boolean) => void;
}

export async function* streamOf(
  transport: Transport,
  user: string,
  { signal, onConnection, ...query }: StreamOptions,
): AsyncGenerator<StreamEvent, void> {
  let hasOpened = false;
  for (let failures = 1; !signal?.aborted; failures++) {
    const url = urlOf("/v1/users/{user}/home/stream", [user], query);
    const deadline = new Deadline(SILENT_MS, signal);
    try {
      const { response, authorization } = await transport.open({ method: "GET", url, signal: deadline.signal });
      for await (const frame of framesOf(response, deadline)) {
        if (failures > 0) onConnection?.(true);
        [hasOpened, failures] = [true, 0];
        if (frame.event === "reset") throw new PollExpired((JSON.parse(frame.data) as { detail: string }).detail);
        if (frame.event === "expired") transport.credential.discard(authorization);
        if (frame.id) query.poll = frame.id;
        const event = eventOf(frame, query.poll ?? "");
        if (event) yield event;
      }
      throw new Unavailable("The server ended the stream");
    } catch (failure) {
      if (signal?.aborted) return;
      const error = asFeedloomError(failure);
      if (failures === 0) onConnection?.(false);
      // A stream that has once opened rides out any outage.
      if (!isTemporary(error) || (!hasOpened && failures > transport.retries)) throw error;
      await pause(backOffMs(failures, error), signal);
    } finally {
      deadline.end();
    }
  }
}

async function* framesOf(response: Response, deadline: Deadline): AsyncGenerator<EventSourceMessage> {
  if (!response.body || !response.headers.get("Content-Type")?.startsWith("text/event-stream")) {
    throw new FeedloomError("The answer is not a stream. Is the URL right, and can this `fetch` read one?");
  }
  const [reader, decoder, frames] = [response.body.getReader(), new TextDecoder(), [] as EventSourceMessage[]];
  const comments: string[] = [];
  const parser = createParser({ onEvent: (frame) => frames.push(frame), onComment: (text) => comments.push(text) });
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    deadline.extend();
    for (const line of decoder.decode(chunk.value, { stream: true }).match(/[^\n]*\n?/g) ?? []) {
      parser.feed(line);
      // A heartbeat is a comment and a token, and the parser drops a frame that has no data.
      if (comments.pop() !== undefined) parser.feed("data:\n");
    }
    yield* frames.splice(0);
  }
}

/** Nothing for a heartbeat, or for a kind of event that is newer than this client. */
function eventOf({ event: kind, data }: EventSourceMessage, poll: string): StreamEvent | undefined {
  if (kind === "post" || kind === "edit") {
    const post = JSON.parse(data) as Post;
    return { kind, id: post.id, post, poll };
  }
  if (kind === "delete") return { kind, id: (JSON.parse(data) as PostReference).id, poll };
  if (kind === "notifications") return { kind, unread: (JSON.parse(data) as { unread: number }).unread, poll };
  return undefined;
}
