import { useFeed } from "feedloom/react";
import { createElement } from "react";

import type { Place } from "../place";
import { GroupView, Groups } from "./groups";
import { Bookmarks, Home } from "./home";
import { Lists, ListView } from "./lists";
import { Notifications, Requests } from "./notifications";
import { ProfileView } from "./profile";
import { Settings } from "./settings";
import { SiteView } from "./site";
import { Tags, TagView } from "./tags";
import { ThreadView } from "./thread";

const NAMED = new Map(
  Object.entries({
    notifications: Notifications,
    requests: Requests,
    bookmarks: Bookmarks,
    tags: Tags,
    groups: Groups,
    lists: Lists,
    settings: Settings,
    site: SiteView,
  }),
);

export function View({ place: { view = "", post, profile, tag, group, list, order, show } }: { place: Place }) {
  // Held here, so that the reader finds home as they left it.
  const newest = useFeed();
  if (post) return <ThreadView key={post} id={post} show={show} />;
  if (profile) return <ProfileView key={profile} id={profile} show={show} />;
  if (tag) return <TagView key={tag} tag={tag} />;
  if (group) return <GroupView key={group} id={group} show={show} />;
  if (list) return <ListView key={list} id={list} show={show} />;
  const named = NAMED.get(view);
  return named ? createElement(named) : <Home newest={newest} ranked={order === "ranked"} />;
}
