import type { Profile } from "feedloom";
import { useProfile, useSession } from "feedloom/react";

import { Heading, Loading, submitting, Tabs } from "../parts/controls";
import { People, textIn } from "../parts/people";
import { usePlace } from "../place";
import { useAct } from "../site";

export function Settings() {
  const [session, act, profile, { show }] = [useSession(), useAct(), useProfile(), usePlace()];
  const unmuting = (id: string) => <button onClick={() => act(session.mute(id, false))}>Unmute</button>;
  const unblocking = (id: string) => <button onClick={() => act(session.block(id, false))}>Unblock</button>;
  return (
    <>
      <Heading title="Settings" />
      <Tabs field="show" names={{ "": "Account", mutes: "Muted", blocks: "Blocked" }} />
      {!show && (profile.value ? <Account profile={profile.value} /> : <Loading of={profile} />)}
      {show === "mutes" && <People query={{ of: "mutes" }} actions={unmuting} empty="You mute nobody." />}
      {show === "blocks" && <People query={{ of: "blocks" }} actions={unblocking} empty="You block nobody." />}
    </>
  );
}

function Account({ profile }: { profile: Profile }) {
  const [session, act] = [useSession(), useAct()];
  const save = submitting((field) => {
    const changes = {
      name: field("name") || null,
      extra: { ...profile.extra, bio: field("bio") },
      private: Boolean(field("private")),
      muted_words: field("words")
        .split("\n")
        .map((word) => word.trim())
        .filter(Boolean),
    };
    act(session.updateProfile(changes), "Saved");
  });
  async function download() {
    const href = URL.createObjectURL(new Blob([await session.client.exportUser(profile.id)]));
    Object.assign(document.createElement("a"), { href, download: "feedloom-export.jsonl" }).click();
    URL.revokeObjectURL(href);
  }
  return (
    <form className="card stack" onSubmit={save}>
      <label className="stack">
        Name <input name="name" defaultValue={profile.name ?? ""} maxLength={200} />
      </label>
      <label className="stack">
        Bio <textarea name="bio" rows={2} defaultValue={textIn(profile, "bio")} />
      </label>
      <label className="stack">
        Muted words, one a line <textarea name="words" rows={3} defaultValue={profile.muted_words?.join("\n")} />
      </label>
      <label className="row">
        <input name="private" type="checkbox" defaultChecked={profile.private} /> Private account: only the followers
        whom you approve see your posts
      </label>
      <div className="row end">
        <button type="button" onClick={() => act(download())}>
          Export my data
        </button>
        <button className="primary">Save</button>
      </div>
    </form>
  );
}
