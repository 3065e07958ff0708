/** The address of each view. It is in the hash, so that any id fits and a proxy needs no rule for it. */

import { useSyncExternalStore } from "react";

const FIELDS = ["user", "view", "post", "profile", "tag", "group", "list", "order", "show"] as const;

export type Place = Partial<Record<(typeof FIELDS)[number], string>>;

function subscribe(listener: () => void) {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

const placeIn = (hash: string): Place => Object.fromEntries(new URLSearchParams(hash.slice(1)));

export const usePlace = (): Place => placeIn(useSyncExternalStore(subscribe, () => location.hash));

/** It keeps the present user, unless the place names another. */
export function addressOf(place: Place): string {
  const whole = { user: placeIn(location.hash).user, ...place };
  return `#${new URLSearchParams(FIELDS.flatMap((name) => (whole[name] ? [[name, whole[name]]] : [])))}`;
}

export function goTo(place: Place): void {
  location.hash = addressOf(place);
}
