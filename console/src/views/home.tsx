import { useConnection, type useFeed, useSession } from "feedloom/react";
import { useLayoutEffect } from "react";

import { Composer } from "../parts/composer";
import { Heading, IdForm, Tabs } from "../parts/controls";
import { Feed, Posts } from "../parts/feed";
import { goTo } from "../place";

const EMPTY = "Nothing here yet. Write a post, or find a user to follow.";

/** For each session, the post that was at the top of the window when the reader left, and how far down. */
const places = new WeakMap<object, { id?: string; top: number }>();

const cards = () => [...document.querySelectorAll<HTMLElement>("article")];

function useKeptPlace(session: object) {
  useLayoutEffect(() => {
    const place = places.get(session);
    const card = cards().find(({ dataset }) => dataset.id === place?.id);
    if (place && card) scrollBy(0, card.getBoundingClientRect().top - place.top);
    return () => {
      const first = scrollY > 0 ? cards().find((each) => each.getBoundingClientRect().top > 0) : undefined;
      places.set(session, { id: first?.dataset.id, top: first?.getBoundingClientRect().top ?? 0 });
    };
  }, [session]);
}

export function Home({ newest, ranked }: { newest: ReturnType<typeof useFeed>; ranked: boolean }) {
  useKeptPlace(useSession());
  const connection = useConnection().value ?? "connecting";
  return (
    <>
      <Heading title="Home">
        <span className={`badge ${connection === "live" ? "good" : ""}`} role="status">
          {connection}
        </span>
        <span className="grow" />
        <IdForm label="Find a user" verb="Open" onId={(profile) => goTo({ profile })} />
      </Heading>
      <div className="card">
        <Composer label="New post" />
      </div>
      <Tabs field="order" names={{ "": "Newest", ranked: "Ranked" }} />
      {ranked ? <Feed query={{ ranked }} explained empty={EMPTY} /> : <Posts feed={newest} explained empty={EMPTY} />}
    </>
  );
}

export const Bookmarks = () => (
  <>
    <Heading title="Bookmarks" />
    <Feed query={{ reacted: "bookmark" }} empty="No bookmarks yet. Nobody else can see them." />
  </>
);
