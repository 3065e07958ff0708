/** Why a post is on a home timeline, how it came there, and how it scores. */

import type { Explanation, Rank } from "feedloom";
import { useSession } from "feedloom/react";
import { useEffect, useState } from "react";

import { messageOf, useSite } from "../site";
import { IdForm } from "./controls";

const REASONS: Record<Explanation["reason"], string> = {
  own: "It is this user's own post.",
  following: "This user follows its author.",
  group: "This user is in its group.",
  tag: "This user follows one of its tags.",
  outside_group: "Its group is hidden, or closed to this user.",
  unknown_post: "There is no such post.",
  deleted: "The post or its author is deleted.",
  moderated: "The post is hidden, or its author is suspended.",
  not_following: "No author, group or tag of this user brings it.",
  private: "It is for its author alone, or for followers whom this user is not among.",
  blocked: "One of the two blocks the other.",
  muted: "This user mutes its author.",
  reply_to_stranger: "It answers someone whom this user does not follow.",
  reposts_off: "This user has turned its author's reposts off.",
  original_hidden: "It reposts something that this user may not see, or mutes.",
  muted_word: "It has a word that this user mutes.",
  filtered: "The request's filters leave it out.",
};

/** It asks again for each new `question`. A user's token may not ask. */
export function useExplanation(question: { id: string } | undefined) {
  const [{ client, isOperator }, { user }] = [useSite(), useSession()];
  const [answer, setAnswer] = useState<{ explanation?: Explanation; failure?: string }>({});
  useEffect(() => {
    const leaving = new AbortController();
    if (question && isOperator) {
      client.explain(user, question.id, { rank: true, signal: leaving.signal }).then(
        (explanation) => setAnswer({ explanation }),
        (error) => leaving.signal.aborted || setAnswer({ failure: messageOf(error) }),
      );
    }
    return () => leaving.abort();
  }, [client, isOperator, user, question]);
  return answer;
}

export const Via = ({ via }: Pick<Explanation, "via">) =>
  via === "inbox" ? (
    <span className="badge good" title="A worker wrote it to this reader's inbox">
      pushed
    </span>
  ) : (
    <span className="badge other" title="It was read from its source's outbox">
      pulled
    </span>
  );

export function Score({ rank: { score, ...parts } }: { rank: Rank }) {
  const short = (number: number) => Number(number.toPrecision(2)).toLocaleString();
  return (
    <p className="muted score">
      <b>score&nbsp;{short(score)}</b>
      {Object.entries(parts).map(([name, value]) => ` · ${name}\u00a0${short(value)}`)}
    </p>
  );
}

export function Verdict({ question }: { question?: { id: string } }) {
  const { explanation, failure } = useExplanation(question);
  return (
    <div className="stack" role="status">
      {failure && <p className="error">{failure}</p>}
      {explanation && (
        <>
          <div className="row">
            <span className={`badge ${explanation.shown ? "good" : "bad"}`}>
              {explanation.shown ? "on home" : "not on home"}
            </span>
            {explanation.shown && <Via via={explanation.via} />}
            <code>{explanation.reason}</code>
          </div>
          <p>{REASONS[explanation.reason]}</p>
          {explanation.rank && <Score rank={explanation.rank} />}
        </>
      )}
    </div>
  );
}

export function Explainer() {
  const [question, ask] = useState<{ id: string }>();
  if (!useSite().isOperator) return null;
  return (
    <section className="card stack">
      <h2>Why is a post on home, or not?</h2>
      <IdForm label="Post id" hint="Post id, or key:…" verb="Explain" onId={(id) => ask({ id })} />
      {question && <Verdict question={question} />}
    </section>
  );
}
