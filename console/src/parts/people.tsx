import type { Author, ListQuery } from "feedloom";
import { useList } from "feedloom/react";
import { type CSSProperties, type ReactNode, useEffect, useState } from "react";

import { addressOf } from "../place";
import { useSite } from "../site";
import { ListEnd } from "./controls";

export type Person = Pick<Author, "id"> & Partial<Author>;

const PROFILES_AT_ONCE = 100;

export const nameOf = (person: Person) => person.name || person.id;

/** `extra` holds whatever the application put there. */
export const textIn = (person: Person, field: string) =>
  typeof person.extra?.[field] === "string" ? person.extra[field] : "";

/** An initial, since the page loads nothing from other hosts. */
export function Avatar({ of }: { of: Person }) {
  const hue = [...of.id].reduce((sum, each) => (sum * 31 + (each.codePointAt(0) ?? 0) * 47) % 360, 0);
  return (
    <span className="avatar" style={{ "--hue": hue } as CSSProperties} aria-hidden>
      {[...nameOf(of)][0]?.toUpperCase()}
    </span>
  );
}

export const Name = ({ of }: { of: Person }) => (
  <a className="name" href={addressOf({ profile: of.id })}>
    <bdi>{nameOf(of)}</bdi>
  </a>
);

export const PersonRow = ({ person, children }: { person: Person; children?: ReactNode }) => (
  <li className="row">
    <Avatar of={person} />
    <div className="grow">
      <Name of={person} />
      <p className="muted clipped">{textIn(person, "bio")}</p>
    </div>
    {children}
  </li>
);

/** A list has only ids, and one request gives the names of a hundred. Until then, an id does as a name. */
function useNames(ids: string[]) {
  const { client } = useSite();
  const [known, setKnown] = useState(new Map<string, Person>());
  const unknown = JSON.stringify(ids.filter((id) => !known.has(id)).slice(0, PROFILES_AT_ONCE));
  useEffect(() => {
    const asked = JSON.parse(unknown) as string[];
    const note = (people: Person[]) =>
      setKnown(
        (old) =>
          new Map([...old, ...[...asked.map((id) => ({ id })), ...people].map((each) => [each.id, each] as const)]),
      );
    if (asked.length > 0)
      client.getProfiles(asked).then(
        ({ items }) => note(items),
        () => note([]),
      );
  }, [client, unknown]);
  return known;
}

export function People({
  query,
  empty,
  actions,
}: {
  query: ListQuery;
  empty: string;
  actions?: (id: string) => ReactNode;
}) {
  const list = useList(query);
  const names = useNames(list.items.map(({ id }) => id));
  return (
    <div className="card flush">
      {/* A row can vanish at a click, and the second half of a double click would then act on the next person. */}
      <ul className="rows" onClickCapture={(event) => event.detail > 1 && event.stopPropagation()}>
        {list.items.map(({ id }) => (
          <PersonRow key={id} person={names.get(id) ?? { id }}>
            {actions?.(id)}
          </PersonRow>
        ))}
      </ul>
      <ListEnd of={list} empty={empty} />
    </div>
  );
}
