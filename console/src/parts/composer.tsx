import type { NewPost, Post, Visibility } from "feedloom";
import { useSession } from "feedloom/react";
import { useState } from "react";

import { messageOf, useSite } from "../site";
import { submitting } from "./controls";

const TAG = /(?<![\p{L}\p{N}])#([\p{L}\p{N}\p{M}_-]+)/gu;
const MENTION = /(?<![\p{L}\p{N}])@([\p{L}\p{N}\p{M}_-]+)/gu;

/** Feedloom never reads a post's text for tags or mentions. That is the application's to do. */
const found = (pattern: RegExp, text: string) => [
  ...new Set(Array.from(text.matchAll(pattern), (match) => match[1] as string)),
];

export const tagsIn = (text: string) => found(TAG, text);

interface Props {
  label: string;
  verb?: string;
  /** Sent along with the text. */
  fields?: NewPost;
  replyTo?: Post;
  editing?: Post;
  onDone?: () => void;
}

export function Composer({ label, verb = "Post", fields, replyTo, editing, onDone }: Props) {
  const [session, { tell }] = [useSession(), useSite()];
  const [text, setText] = useState(editing?.text ?? "");
  // A reply's audience is the replier's own, so it starts no wider than that of the post above it.
  const [visibility, setVisibility] = useState<Visibility>((editing ?? replyTo)?.visibility ?? "public");
  const [isWaiting, setWaiting] = useState(false);

  function send() {
    // An edit keeps the tags that were never in the text.
    const kept = editing ? editing.tags.filter((tag) => !tagsIn(editing.text).includes(tag)) : (fields?.tags ?? []);
    const content = { text, visibility, tags: [...new Set([...kept, ...tagsIn(text)])] };
    if (editing) return session.edit(editing.id, content);
    return session.post({ ...fields, ...content, mentions: found(MENTION, text), reply_to: replyTo?.id });
  }

  const submit = submitting(() => {
    if (isWaiting) return;
    // A form that will close stays until the server accepts, so that a refusal loses no text.
    if (onDone) setWaiting(true);
    else setText("");
    send().then(onDone, (error) => {
      setWaiting(false);
      if (!onDone) setText((typed) => (typed ? `${text}\n${typed}` : text));
      tell(messageOf(error));
    });
  });

  return (
    <form className="stack composer" onSubmit={submit}>
      <textarea
        aria-label={label}
        placeholder={label}
        rows={2}
        required
        maxLength={10_000}
        autoFocus={Boolean(onDone)}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
          if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.form?.requestSubmit();
          if (key === "Escape") onDone?.();
        }}
      />
      <div className="row">
        <select
          aria-label="Who may see it"
          value={visibility}
          onChange={(event) => setVisibility(event.target.value as Visibility)}
        >
          <option value="public">Public</option>
          <option value="followers">Followers</option>
          <option value="private">Only me</option>
        </select>
        <span className="grow" />
        {onDone && (
          <button type="button" onClick={onDone}>
            Cancel
          </button>
        )}
        <button className="primary" aria-busy={isWaiting}>
          {verb}
        </button>
      </div>
      {replyTo && (
        <p className="muted" role="status">
          {whoSeesReply(visibility, replyTo, session.user)}
        </p>
      )}
    </form>
  );
}

function whoSeesReply(visibility: Visibility, parent: Post, user: string) {
  if (visibility === "private") return "Only you will see this reply.";
  if (visibility === "public")
    return parent.group
      ? "Whoever may read the group can see this reply."
      : "Anyone who may see your posts can see this reply.";
  return (
    <>
      Only you and your followers will see this reply.
      {parent.author.id !== user && (
        <>
          {" "}
          <bdi>{parent.author.id}</bdi> will see it only if they follow you.
        </>
      )}
    </>
  );
}
