import { useList, useSession, useUnread } from "feedloom/react";
import { Activity, Bell, Bookmark, Hash, House, List, Settings, User, UserPlus, Users } from "lucide-react";

import { addressOf, type Place } from "../place";

export function Navigation({ place }: { place: Place }) {
  const { user } = useSession();
  const unread = useUnread().value ?? 0;
  const requests = useList({ of: "requests" });
  const here = addressOf({ ...place, order: undefined, show: undefined });
  const links = [
    { Icon: House, name: "Home", to: {} },
    { Icon: Bell, name: "Notifications", to: { view: "notifications" }, count: unread, more: unread >= 100 },
    {
      Icon: UserPlus,
      name: "Requests",
      to: { view: "requests" },
      count: requests.items.length,
      more: requests.hasMore,
    },
    { Icon: Bookmark, name: "Bookmarks", to: { view: "bookmarks" } },
    { Icon: Hash, name: "Tags", to: { view: "tags" } },
    { Icon: Users, name: "Groups", to: { view: "groups" } },
    { Icon: List, name: "Lists", to: { view: "lists" } },
    { Icon: User, name: "Profile", to: { profile: user } },
    { Icon: Settings, name: "Settings", to: { view: "settings" } },
    { Icon: Activity, name: "Site", to: { view: "site" } },
  ];
  return (
    <nav className="sections" aria-label="Sections">
      {links.map(({ Icon, name, to, count, more }) => (
        <a key={name} href={addressOf(to)} aria-current={addressOf(to) === here ? "page" : undefined}>
          <Icon /> <span className="label">{name}</span>{" "}
          {count ? (
            <span className="count">
              {count}
              {more && "+"}
            </span>
          ) : null}
        </a>
      ))}
    </nav>
  );
}
