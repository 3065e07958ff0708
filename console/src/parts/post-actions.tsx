import type { Post } from "feedloom";
import { useSession } from "feedloom/react";
import { Bookmark, Ellipsis, Heart, MessageCircle, Repeat2, SmilePlus } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";

import { addressOf } from "../place";
import { useAct, useSite } from "../site";
import { Composer } from "./composer";
import { Verdict } from "./explaining";

/** The kinds that a site offers by default. */
export const EMOJI = new Map(Object.entries({ love: "😍", laugh: "😂", wow: "😮", sad: "😢", angry: "😠" }));

type Panel = "reply" | "react" | "more" | "quote" | "edit" | "explain" | "delete";

/** `entry` is the id of what the page lists, which is the repost if `post` is its original. */
export function PostActions({ post, entry }: { post: Post; entry: string }) {
  const [session, act, { client, isOperator }] = [useSession(), useAct(), useSite()];
  const [panel, setPanel] = useState<Panel>();
  const [question] = useState({ id: entry });
  const opener = useRef<HTMLElement>(null);
  const { id, author, counts, own_reactions: own } = post;

  function close() {
    setPanel(undefined);
    opener.current?.focus({ preventScroll: true });
  }
  function explain() {
    close();
    setPanel("explain");
  }
  const toggling = (name: Panel, label: string, content: ReactNode) => (
    <button
      className="quiet"
      aria-label={label}
      aria-expanded={panel === name}
      onClick={(event) => {
        opener.current = event.currentTarget;
        setPanel(panel === name ? undefined : name);
      }}
    >
      {content}
    </button>
  );
  const reaction = (kind: string) => (
    <button
      key={kind}
      className="chip"
      aria-pressed={own.includes(kind)}
      onClick={() => act(session.react(id, kind, !own.includes(kind)))}
    >
      <span aria-hidden>{EMOJI.get(kind)}</span> {kind} {new Map(Object.entries(post.reactions)).get(kind)}
    </button>
  );
  const choice = (label: string, choose: () => void) => (
    <button className="quiet" onClick={choose}>
      {label}
    </button>
  );
  const kinds = [...new Set([...(panel === "react" ? EMOJI.keys() : []), ...Object.keys(post.reactions)])];

  return (
    <>
      <div className="row actions">
        {toggling(
          "reply",
          `Reply ${counts.replies}`,
          <>
            <MessageCircle /> {counts.replies || null}
          </>,
        )}
        <button
          className="quiet good"
          aria-label={`Repost ${counts.reposts}`}
          aria-pressed={post.reposted !== null}
          disabled={post.visibility !== "public" && !post.reposted}
          onClick={() => act(session.repost(id, !post.reposted))}
        >
          <Repeat2 /> {counts.reposts || null}
        </button>
        <button
          className="quiet bad filled"
          aria-label={`Like ${counts.likes}`}
          aria-pressed={post.liked}
          onClick={() => act(session.like(id, !post.liked))}
        >
          <Heart /> {counts.likes || null}
        </button>
        {toggling("react", "React", <SmilePlus />)}
        <button
          className="quiet filled"
          aria-label="Bookmark"
          aria-pressed={own.includes("bookmark")}
          onClick={() => act(session.bookmark(id, !own.includes("bookmark")))}
        >
          <Bookmark />
        </button>
        <span className="grow" />
        {counts.replies > 0 && (
          <a className="muted" href={addressOf({ post: id })}>
            Thread
          </a>
        )}
        {toggling("more", "More", <Ellipsis />)}
      </div>
      {kinds.length > 0 && <div className="row wrap">{kinds.map(reaction)}</div>}
      {panel === "reply" && <Composer label="Your reply" verb="Send" replyTo={post} onDone={close} />}
      {panel === "quote" && <Composer label="Your comment" verb="Quote" fields={{ quote_of: id }} onDone={close} />}
      {panel === "edit" && <Composer label="Your post" verb="Save" editing={post} onDone={close} />}
      {panel === "explain" && <Verdict question={question} />}
      {panel === "delete" && (
        <div className="row wrap">
          Delete this post for good?
          <button autoFocus onClick={close}>
            Keep it
          </button>
          <button className="danger" onClick={() => act(session.delete(id), "Deleted the post")}>
            Delete it
          </button>
        </div>
      )}
      {panel === "more" && (
        <div className="row wrap menu">
          <a className="quiet" href={addressOf({ post: id })}>
            Open
          </a>
          {choice("Quote", () => setPanel("quote"))}
          {author.id === session.user ? (
            <>
              {choice("Edit", () => setPanel("edit"))}
              {choice("Delete", () => setPanel("delete"))}
            </>
          ) : (
            <>
              {choice("Mute", () => act(session.mute(author.id), `Muted ${author.id}`))}
              {choice("Block", () => act(session.block(author.id), `Blocked ${author.id}`))}
            </>
          )}
          {isOperator && (
            <button className="quiet" onClick={explain}>
              Explain
            </button>
          )}
          {isOperator &&
            choice("Hide from everyone", () =>
              act(
                client.hide(id).then(() => void session.refresh()),
                `Hid post ${id}. The Site page can show it again`,
              ),
            )}
          <code className="muted">{id}</code>
        </div>
      )}
    </>
  );
}
