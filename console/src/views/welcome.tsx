import type { Listed } from "feedloom";
import { useEffect, useState } from "react";

import { Activity } from "../parts/activity";
import { Heading } from "../parts/controls";
import { addressOf } from "../place";
import { useSite } from "../site";

export function Welcome() {
  const { client } = useSite();
  const [authors, setAuthors] = useState<Listed[]>([]);
  useEffect(() => {
    client.recentAuthors({ limit: 12 }).then(
      ({ items }) => setAuthors(items),
      () => setAuthors([]),
    );
  }, [client]);
  return (
    <main className="alone">
      <section className="card stack">
        <Heading title="Whose home timeline?" />
        <p className="muted">Type any user id above. Users need no sign-up, so a new name starts with an empty home.</p>
        <div className="row wrap">
          {authors.map(({ id }) => (
            <a key={id} className="chip" href={addressOf({ user: id })}>
              <bdi>{id}</bdi>
            </a>
          ))}
        </div>
      </section>
      <Activity />
    </main>
  );
}
