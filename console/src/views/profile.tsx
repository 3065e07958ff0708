import type { Profile } from "feedloom";
import { useProfile, useSession } from "feedloom/react";

import { counted, Heading, Loading, Tabs } from "../parts/controls";
import { Feed } from "../parts/feed";
import { Avatar, nameOf, People, textIn } from "../parts/people";
import { addressOf } from "../place";
import { useAct, useSite } from "../site";

export function ProfileView({ id, show }: { id: string; show?: string }) {
  const [session, act, profile] = [useSession(), useAct(), useProfile(id)];
  const isOwn = id === session.user;
  const removing = (follower: string) => <button onClick={() => act(session.approve(follower, false))}>Remove</button>;
  return (
    <>
      <Heading title={nameOf(profile.value ?? { id })} />
      {profile.value ? (
        <>
          <Card profile={profile.value} />
          <Tabs
            field="show"
            names={{ "": "Posts", following: "Following", followers: "Followers", ...(isOwn && { likes: "Likes" }) }}
          />
          {!show && (
            <Feed
              query={{ author: id }}
              empty={profile.value.private ? "No posts to show. This account is private." : "No posts to show."}
            />
          )}
          {show === "following" && <People query={{ of: "following", user: id }} empty="Nobody yet." />}
          {show === "followers" && (
            <People query={{ of: "followers", user: id }} empty="Nobody yet." actions={isOwn ? removing : undefined} />
          )}
          {show === "likes" && isOwn && <Feed query={{ reacted: "like" }} empty="No likes yet." />}
        </>
      ) : (
        <Loading of={profile} />
      )}
    </>
  );
}

function Card({ profile }: { profile: Profile }) {
  const [session, act, { isOperator }] = [useSession(), useAct(), useSite()];
  const { id, relation, counts } = profile;
  const isFollowing = Boolean(relation?.following || relation?.requested);
  const notes = {
    private: profile.private,
    suspended: profile.suspended,
    "follows you": relation?.followed_by,
    "blocks you": relation?.blocked_by,
  };
  return (
    <section className="card stack profile" aria-label="Profile">
      <div className="row">
        <Avatar of={profile} />
        <div className="grow">
          <p className="row wrap">
            <b>
              @<bdi>{id}</bdi>
            </b>
            {Object.entries(notes).map(
              ([note, holds]) =>
                holds && (
                  <span key={note} className="badge">
                    {note}
                  </span>
                ),
            )}
          </p>
          <p className="muted">
            {counts.following.toLocaleString()} following · {counted(counts.followers, "follower")}
          </p>
        </div>
      </div>
      {textIn(profile, "bio") && (
        <p className="text" dir="auto">
          {textIn(profile, "bio")}
        </p>
      )}
      <div className="row wrap">
        {id === session.user ? (
          <a className="button" href={addressOf({ view: "settings" })}>
            Edit profile
          </a>
        ) : (
          <>
            <button className={isFollowing ? "" : "primary"} onClick={() => act(session.follow(id, !isFollowing))}>
              {relation?.following
                ? "Unfollow"
                : relation?.requested
                  ? "Withdraw request"
                  : profile.private
                    ? "Ask to follow"
                    : "Follow"}
            </button>
            <button onClick={() => act(session.mute(id, !relation?.muting))}>
              {relation?.muting ? "Unmute" : "Mute"}
            </button>
            <button onClick={() => act(session.block(id, !relation?.blocking))}>
              {relation?.blocking ? "Unblock" : "Block"}
            </button>
            {relation?.requested_by && <button onClick={() => act(session.approve(id))}>Approve their request</button>}
            {isOperator && (
              <a className="button" href={addressOf({ user: id })}>
                View as this user
              </a>
            )}
          </>
        )}
      </div>
    </section>
  );
}
