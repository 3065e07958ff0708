import { isServed, type Post, type PostReference } from "feedloom";
import { useFeed, useReactions, useThread } from "feedloom/react";
import type { CSSProperties } from "react";

import { Composer } from "../parts/composer";
import { Heading, ListEnd, Loading, Tabs } from "../parts/controls";
import { PersonRow } from "../parts/people";
import { PostCard, Time } from "../parts/post";

const DEEPEST_INDENT = 5;

const Entry = ({ post }: { post: Post | PostReference }) =>
  isServed(post) ? <PostCard post={post} inThread /> : <p className="muted missing">This post is not available.</p>;

export function ThreadView({ id, show }: { id: string; show?: string }) {
  const thread = useThread(id);
  const { post } = thread;
  const kinds = Object.keys(post?.reactions ?? {}).map((kind) => [`reaction:${kind}`, kind] as const);
  return (
    <>
      <Heading title="Thread" />
      {post ? (
        <>
          <div className="card flush">
            {thread.ancestors.map((each) => (
              <Entry key={each.id} post={each} />
            ))}
            <div className="subject">
              <PostCard post={post} inThread />
            </div>
          </div>
          <Tabs
            field="show"
            names={{ "": "Replies", reposts: "Reposts", "reaction:like": "Likes", ...Object.fromEntries(kinds) }}
          />
          {show === "reposts" && <Reposts id={post.id} />}
          {show?.startsWith("reaction:") && <Reactions id={post.id} kind={show.replace("reaction:", "")} />}
          {!show && (
            <>
              <div className="card">
                <Composer label="Write a reply" verb="Send" replyTo={post} />
              </div>
              <section className="card flush" aria-label="Replies">
                {thread.items.map((reply) => (
                  <div
                    key={reply.id}
                    className="reply"
                    style={{ "--depth": Math.min(reply.depth - 1, DEEPEST_INDENT) } as CSSProperties}
                  >
                    <Entry post={reply} />
                  </div>
                ))}
                <ListEnd of={thread} empty="No replies yet." />
              </section>
            </>
          )}
        </>
      ) : thread.loading || thread.error ? (
        <Loading of={thread} />
      ) : (
        <p className="state">This post is not available.</p>
      )}
    </>
  );
}

function Reactions({ id, kind }: { id: string; kind: string }) {
  const reactions = useReactions(id, { kind });
  return (
    <div className="card flush">
      <ul className="rows">
        {reactions.items.map(({ user, at }) => (
          <PersonRow key={user.id} person={user}>
            <span className="muted">
              <Time at={at} />
            </span>
          </PersonRow>
        ))}
      </ul>
      <ListEnd of={reactions} empty="Nobody yet." />
    </div>
  );
}

function Reposts({ id }: { id: string }) {
  const reposts = useFeed({ repostsOf: id });
  return (
    <div className="card flush">
      <ul className="rows">
        {reposts.items.map((repost) => (
          <PersonRow key={repost.id} person={repost.author}>
            <span className="muted">
              <Time at={repost.created_at} />
            </span>
          </PersonRow>
        ))}
      </ul>
      <ListEnd of={reposts} empty="Nobody yet." />
    </div>
  );
}
