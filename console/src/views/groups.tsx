import type { Group } from "feedloom";
import { useGroup, useSession } from "feedloom/react";
import { Users } from "lucide-react";

import { Composer } from "../parts/composer";
import { counted, Heading, Loading, submitting, Tabs } from "../parts/controls";
import { Directory } from "../parts/directory";
import { Feed } from "../parts/feed";
import { People } from "../parts/people";
import { useAct, useSite } from "../site";

const ACCESS = {
  open: "Anyone can read its posts",
  closed: "Only members can read its posts",
  hidden: "Nobody can read its posts",
};

export const Groups = () => (
  <Directory title="Groups" field="group" Icon={Users} empty="You are in no group. Open one to join it." />
);

export function GroupView({ id, show }: { id: string; show?: string }) {
  const [session, act, { isOperator }, state] = [useSession(), useAct(), useSite(), useGroup(id)];
  const group = state.value;
  return (
    <>
      <Heading title={group?.name || id} />
      {group ? (
        <>
          <section className="card row" aria-label="Group">
            <p className="grow">
              <span className="badge">{group.access}</span> {ACCESS[group.access]} ·{" "}
              {counted(group.counts.members, "member")}
            </p>
            <button className={group.member ? "" : "primary"} onClick={() => act(session.join(id, !group.member))}>
              {group.member ? "Leave" : "Join"}
            </button>
          </section>
          <Tabs field="show" names={{ "": "Posts", members: "Members", ...(isOperator && { setup: "Setup" }) }} />
          {!show && group.member && (
            <div className="card">
              <Composer label="New post in this group" fields={{ group: id }} />
            </div>
          )}
          {!show && <Feed query={{ group: id }} empty="No posts to show." />}
          {show === "members" && <People query={{ of: "group", id }} empty="Nobody yet." />}
          {show === "setup" && <Setup group={group} />}
        </>
      ) : (
        <Loading of={state} />
      )}
    </>
  );
}

function Setup({ group }: { group: Group }) {
  const [session, act] = [useSession(), useAct()];
  const save = submitting((field) => {
    const changes = { name: field("name") || null, access: field("access") as Group["access"] };
    act(
      session.client.updateGroup(group.id, changes).then(() => void session.refresh()),
      "Saved",
    );
  });
  return (
    <form className="card stack" onSubmit={save}>
      <label className="stack">
        Name <input name="name" defaultValue={group.name ?? ""} maxLength={200} />
      </label>
      <label className="stack">
        Access
        <select name="access" defaultValue={group.access}>
          {Object.entries(ACCESS).map(([access, meaning]) => (
            <option key={access} value={access}>
              {meaning}
            </option>
          ))}
        </select>
      </label>
      <div className="row end">
        <button className="primary">Save</button>
      </div>
    </form>
  );
}
