import { useList } from "feedloom/react";
import type { LucideIcon } from "lucide-react";

import { addressOf, goTo } from "../place";
import { Heading, IdForm, ListEnd } from "./controls";

interface Props {
  title: string;
  field: "tag" | "group" | "list";
  Icon: LucideIcon;
  empty: string;
}

/** The user's own tags, groups or lists, and a way to any other. */
export function Directory({ title, field, Icon, empty }: Props) {
  const list = useList({ of: `${field}s` });
  return (
    <>
      <Heading title={title}>
        <span className="grow" />
        <IdForm label={`Name of a ${field}`} verb="Open" onId={(id) => goTo({ [field]: id })} />
      </Heading>
      <div className="card flush">
        <ul className="rows">
          {list.items.map(({ id }) => (
            <li key={id} className="row">
              <Icon />
              <a className="name" href={addressOf({ [field]: id })}>
                <bdi>{id}</bdi>
              </a>
            </li>
          ))}
        </ul>
        <ListEnd of={list} empty={empty} />
      </div>
    </>
  );
}
