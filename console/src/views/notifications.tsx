import type { Notification } from "feedloom";
import { useBell, useSession } from "feedloom/react";

import { counted, Heading, ListEnd } from "../parts/controls";
import { Avatar, Name, People } from "../parts/people";
import { Quoted, Time } from "../parts/post";
import { addressOf } from "../place";
import { useAct } from "../site";

const DEEDS: Record<Notification["kind"], string> = {
  reaction: "liked your post",
  repost: "reposted your post",
  reply: "replied to you",
  quote: "quoted your post",
  mention: "mentioned you",
  follow: "followed you",
  follow_request: "asked to follow you",
  follow_accepted: "accepted your request",
  custom: "",
};

function deedOf({ kind, reaction, extra }: Notification) {
  if (kind === "custom") return typeof extra.text === "string" ? extra.text : JSON.stringify(extra);
  return reaction && reaction !== "like" ? `reacted to your post with “${reaction}”` : DEEDS[kind];
}

export function Notifications() {
  const [session, act, bell] = [useSession(), useAct(), useBell()];
  const [newest] = bell.items;
  return (
    <>
      <Heading title="Notifications">
        <span className="grow" />
        <button aria-disabled={bell.unread === 0} onClick={() => newest && act(session.markSeen(newest.at))}>
          Mark all as seen
        </button>
      </Heading>
      <div className="card flush">
        <ul className="rows">
          {bell.items.map((each) => (
            <Row key={each.id} notification={each} />
          ))}
        </ul>
        <ListEnd of={bell} empty="No notifications yet." />
      </div>
    </>
  );
}

function Row({ notification }: { notification: Notification }) {
  const {
    actors: [actor],
    count,
    post,
    kind,
    seen,
    at,
  } = notification;
  return (
    <li className={`row top ${seen ? "" : "unseen"}`}>
      <Avatar of={actor ?? { id: "!" }} />
      <div className="stack grow">
        <p className="text">
          {actor && <Name of={actor} />} {count > 1 && `and ${counted(count - 1, "other")} `}
          <bdi>{deedOf(notification)}</bdi>
        </p>
        {post && <Quoted post={post} />}
        <p className="row muted">
          <Time at={at} />
          {!seen && <span className="badge other">new</span>}
          {kind === "follow_request" && <a href={addressOf({ view: "requests" })}>Answer</a>}
        </p>
      </div>
    </li>
  );
}

export function Requests() {
  const [session, act] = [useSession(), useAct()];
  const answers = (id: string) => (
    <>
      <button className="primary" onClick={() => act(session.approve(id), `${id} now follows you`)}>
        Approve
      </button>
      <button onClick={() => act(session.approve(id, false), `Rejected ${id}`)}>Reject</button>
    </>
  );
  return (
    <>
      <Heading title="Requests" />
      <People
        query={{ of: "requests" }}
        actions={answers}
        empty="Nobody is waiting. Only a private account gets requests to follow."
      />
    </>
  );
}
