import type { FeedQuery } from "feedloom";
import { useFeed } from "feedloom/react";
import { ArrowUp } from "lucide-react";

import { counted, ListEnd } from "./controls";
import { PostCard } from "./post";

interface Props {
  empty: string;
  explained?: boolean;
}

export function Feed({ query, ...rest }: Props & { query: FeedQuery }) {
  return <Posts feed={useFeed(query)} {...rest} />;
}

export function Posts({ feed, empty, explained }: Props & { feed: ReturnType<typeof useFeed> }) {
  function showNew() {
    feed.showNew();
    scrollTo(0, 0);
    document.querySelector("h1")?.focus({ preventScroll: true });
  }
  return (
    <section aria-label="Posts">
      {/* It has no height, so that its button moves nothing. */}
      <div className="waiting" role="status">
        {feed.waiting > 0 && (
          <button className="primary" onClick={showNew}>
            <ArrowUp /> {counted(feed.waiting, "new post")}
          </button>
        )}
      </div>
      <div className="card flush">
        {feed.items.map((post) => (
          <PostCard key={post.id} post={post} explained={explained} />
        ))}
        <ListEnd of={feed} empty={empty} />
      </div>
    </section>
  );
}
