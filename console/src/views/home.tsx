import { useConnection } from "feedloom/react";

import { Composer } from "../parts/composer";
import { Heading, IdForm, Tabs } from "../parts/controls";
import { Feed } from "../parts/feed";
import { goTo } from "../place";

export function Home({ ranked }: { ranked: boolean }) {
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
      <Feed query={{ ranked }} explained empty="Nothing here yet. Write a post, or find a user to follow." />
    </>
  );
}

export const Bookmarks = () => (
  <>
    <Heading title="Bookmarks" />
    <Feed query={{ reacted: "bookmark" }} empty="No bookmarks yet. Nobody else can see them." />
  </>
);
