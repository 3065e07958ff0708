import type { NewPost, Post, Visibility } from "feedloom";
import { useSession } from "feedloom/react";

import { messageOf, useSite } from "../site";
import { useUnsent } from "../unsent";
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
  const [unsent, setUnsent] = useUnsent(JSON.stringify([session.user, label, fields, (editing ?? replyTo)?.id]));
  const text = unsent?.text ?? editing?.text ?? "";
  // A reply's audience is the replier's own, so it starts no wider than that of the post above it.
  const visibility = unsent?.visibility ?? (editing ?? replyTo)?.visibility ?? "public";

  function send() {
    // An edit keeps the tags that were never in the text.
    const kept = editing ? editing.tags.filter((tag) => !tagsIn(editing.text).includes(tag)) : (fields?.tags ?? []);
    const content = { text, visibility, tags: [...new Set([...kept, ...tagsIn(text)])] };
    if (editing) return session.edit(editing.id, content);
    return session.post({ ...fields, ...content, mentions: found(MENTION, text), reply_to: replyTo?.id });
  }

  function close() {
    setUnsent();
    onDone?.();
  }

  // The text stays until the server accepts it, so that a failure loses none.
  const submit = submitting(() => {
    if (unsent?.isSending) return;
    setUnsent({ text, visibility, isSending: true });
    send().then(close, (error) => {
      setUnsent({ text, visibility });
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
        readOnly={unsent?.isSending}
        onChange={(event) => setUnsent({ text: event.target.value, visibility })}
        onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
          if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.form?.requestSubmit();
          if (key === "Escape") onDone?.();
        }}
      />
      <div className="row">
        <select
          aria-label="Who may see it"
          value={visibility}
          onChange={(event) => setUnsent({ ...unsent, text, visibility: event.target.value as Visibility })}
        >
          <option value="public">Public</option>
          <option value="followers">Followers</option>
          <option value="private">Only me</option>
        </select>
        <span className="grow" />
        {onDone && (
          <button type="button" onClick={close}>
            Cancel
          </button>
        )}
        <button className="primary" aria-busy={unsent?.isSending}>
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
