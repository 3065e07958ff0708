import { Client, Session } from "feedloom";
import { SessionProvider } from "feedloom/react";
import { useEffect, useMemo, useState } from "react";

import { noticingRefusal, ownerOf, storedKey } from "./key";
import { Activity } from "./parts/activity";
import { Bar } from "./parts/bar";
import { Explainer } from "./parts/explaining";
import { KeyDialog } from "./parts/key-dialog";
import { Navigation } from "./parts/navigation";
import { goTo, usePlace } from "./place";
import { SiteContext } from "./site";
import { View } from "./views";
import { Welcome } from "./views/welcome";

const REFRESH_MS = 10_000;
const MESSAGE_MS = 6_000;

export function App() {
  const place = usePlace();
  const [key, setKey] = useState(storedKey);
  const [whyKey, askForKey] = useState<string>();
  const [message, setMessage] = useState<{ text: string }>();

  const site = useMemo(() => {
    const fetch = noticingRefusal(key, askForKey);
    const client = new Client(new URL(".", location.href).href, { token: key, fetch });
    return { client, isOperator: !ownerOf(key), tell: (text: string) => setMessage({ text }) };
  }, [key]);

  const user = ownerOf(key) ?? place.user;
  const session = useMemo(() => user && new Session(site.client, user, { refreshMs: REFRESH_MS }), [site, user]);

  useEffect(() => {
    const timer = setTimeout(() => setMessage(undefined), MESSAGE_MS);
    return () => clearTimeout(timer);
  }, [message]);

  function changeKey(next?: string) {
    askForKey(undefined);
    if (next === undefined) return;
    setKey(next);
    if (ownerOf(next)) goTo({ ...place, user: ownerOf(next) });
  }

  return (
    <SiteContext value={site}>
      <button className="skip" onClick={() => document.querySelector<HTMLElement>("h1")?.focus()}>
        Skip to the content
      </button>
      <Bar user={user} onKey={() => askForKey("")} />
      {session ? (
        <SessionProvider session={session} key={user}>
          <div className="columns">
            <Navigation place={place} />
            {/* Before the feed, since no tab stop after an endless one could be reached. */}
            {place.view !== "site" && (
              <aside aria-label="Operator's tools">
                <Explainer />
                <Activity />
              </aside>
            )}
            <main>
              <View place={place} />
            </main>
          </div>
        </SessionProvider>
      ) : (
        <Welcome />
      )}
      {whyKey !== undefined && <KeyDialog reason={whyKey} onClose={changeKey} />}
      <div className="toast" role="alert">
        {message?.text}
      </div>
    </SiteContext>
  );
}
