import { useSession } from "feedloom/react";
import { List } from "lucide-react";

import { Heading, IdForm, Tabs } from "../parts/controls";
import { Directory } from "../parts/directory";
import { Feed } from "../parts/feed";
import { People } from "../parts/people";
import { useAct } from "../site";

export const Lists = () => (
  <Directory
    title="Lists"
    field="list"
    Icon={List}
    empty="You have no lists. Open a new name, and add someone to it."
  />
);

export function ListView({ id, show }: { id: string; show?: string }) {
  const [session, act] = [useSession(), useAct()];
  const removing = (member: string) => (
    <button onClick={() => act(session.addToList(id, member, false))}>Remove</button>
  );
  return (
    <>
      <Heading title={id}>
        <span className="grow" />
        <IdForm
          label="User to add"
          verb="Add"
          onId={(member) => act(session.addToList(id, member), `Added ${member}`)}
        />
      </Heading>
      <Tabs field="show" names={{ "": "Posts", members: "Members" }} />
      {show === "members" ? (
        <People query={{ of: "list", id }} actions={removing} empty="Nobody yet." />
      ) : (
        <Feed query={{ list: id }} empty="No posts to show. Add someone to this list." />
      )}
    </>
  );
}
