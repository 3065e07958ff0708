import { useSession } from "feedloom/react";

import { Activity } from "../parts/activity";
import { Heading, IdForm } from "../parts/controls";
import { Explainer } from "../parts/explaining";
import { useAct, useSite } from "../site";

export function SiteView() {
  const [session, act, { client, isOperator }] = [useSession(), useAct(), useSite()];
  const moderating = (method: "unhide" | "suspend" | "unsuspend") => (id: string) =>
    act(
      client[method](id).then(() => void session.refresh()),
      "Done",
    );
  return (
    <>
      <Heading title="Site" />
      <Activity detailed />
      <Explainer />
      {isOperator && (
        <section className="card stack">
          <h2>Moderation</h2>
          <IdForm label="Id of a hidden post" verb="Show it again" onId={moderating("unhide")} />
          <IdForm label="User to suspend" verb="Suspend" onId={moderating("suspend")} />
          <IdForm label="Suspended user" verb="End the suspension" onId={moderating("unsuspend")} />
        </section>
      )}
    </>
  );
}
