import { type FeedPost, foldTag, isSending, isServed, type Post } from "feedloom";
import { Repeat2 } from "lucide-react";
import { memo, useState } from "react";

import { addressOf } from "../place";
import { Score, useExplanation, Via } from "./explaining";
import { Avatar, Name } from "./people";
import { PostActions } from "./post-actions";

const AUDIENCES = { public: null, followers: "followers", private: "only me" };

export function Time({ at }: { at: string }) {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  return (
    <time dateTime={at} title={date.toLocaleString()}>
      {date.toLocaleString([], isToday ? { timeStyle: "short" } : { dateStyle: "medium" })}
    </time>
  );
}

const Byline = ({ post }: { post: Post }) => (
  <>
    <Name of={post.author} />
    {isSending(post) ? (
      <span className="muted">sending…</span>
    ) : (
      <a className="muted" href={addressOf({ post: post.id })}>
        <Time at={post.created_at} />
      </a>
    )}
    {post.edited_at && <span className="muted">edited</span>}
    {post.group && (
      <a className="badge" href={addressOf({ group: post.group })}>
        <bdi>{post.group}</bdi>
      </a>
    )}
    {post.kind && <span className="badge">{post.kind}</span>}
    {AUDIENCES[post.visibility] && <span className="badge">{AUDIENCES[post.visibility]}</span>}
  </>
);

function Content({ post, inThread }: { post: Post; inThread?: boolean }) {
  const [isUnfolded, unfold] = useState(false);
  if (post.muted && !isUnfolded) {
    return (
      <p className="muted">
        You mute this.{" "}
        <button className="quiet" onClick={() => unfold(true)}>
          Show it
        </button>
      </p>
    );
  }
  const tags = [...new Map(post.tags.map((tag) => [foldTag(tag), tag]))].filter(([folded]) => folded);
  return (
    <>
      {post.reply_to && !inThread && (
        <a className="muted" href={addressOf({ post: post.reply_to })}>
          replying to <bdi>{post.reply_to_author ?? "a post"}</bdi>
        </a>
      )}
      {post.text && (
        <p className="text" dir="auto">
          {post.text}
        </p>
      )}
      {tags.length > 0 && (
        <p className="row wrap">
          {tags.map(([folded, tag]) => (
            <a key={folded} className="tag" href={addressOf({ tag })}>
              #<bdi>{tag.replace(/^#+/, "")}</bdi>
            </a>
          ))}
        </p>
      )}
    </>
  );
}

export const Quoted = ({ post }: { post: Post | { id: string } }) => (
  <div className="quoted stack">
    {isServed(post) ? (
      <>
        <div className="row wrap">
          <Byline post={post} />
        </div>
        <Content post={post} />
        {post.quote_of && (
          <a className="muted" href={addressOf({ post: post.quote_of.id })}>
            It quotes another post
          </a>
        )}
      </>
    ) : (
      <p className="muted">This post is not available.</p>
    )}
  </div>
);

interface Props {
  post: Post & Pick<FeedPost, "rank">;
  /** Whether to show how it came to this home timeline. */
  explained?: boolean;
  inThread?: boolean;
}

export const PostCard = memo(function PostCard({ post, explained, inThread }: Props) {
  const [question] = useState(explained && !isSending(post) ? { id: post.id } : undefined);
  const { explanation } = useExplanation(question);
  const [shown, rank] = [isServed(post.repost_of) ? post.repost_of : post, post.rank ?? explanation?.rank];
  return (
    <article className="post" data-id={post.id} aria-busy={isSending(post)}>
      {shown !== post && (
        <p className="row muted context">
          <Repeat2 />{" "}
          <span>
            <Name of={post.author} /> reposted
          </span>
        </p>
      )}
      <Avatar of={shown.author} />
      <div className="stack">
        <div className="row wrap byline">
          <Byline post={shown} />
          <span className="grow" />
          {explanation && <Via via={explanation.via} />}
        </div>
        <Content post={shown} inThread={inThread} />
        {shown.quote_of &&
          // The server does not say whether a quote inside a repost is served.
          (shown === post ? (
            <Quoted post={shown.quote_of} />
          ) : (
            <a className="muted" href={addressOf({ post: shown.quote_of.id })}>
              It quotes another post
            </a>
          ))}
        {rank && <Score rank={rank} />}
        {!isSending(post) && <PostActions post={shown} entry={post.id} />}
      </div>
    </article>
  );
});
