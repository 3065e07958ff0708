/** What has been typed and not yet accepted. It outlives its form, so that leaving a view loses no text. */

import type { Visibility } from "feedloom";
import { useSyncExternalStore } from "react";

interface Unsent {
  text: string;
  visibility: Visibility;
  isSending?: boolean;
}

const unsent = new Map<string, Unsent>();
const listeners = new Set<() => void>();

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

export function useUnsent(form: string): [Unsent | undefined, (next?: Unsent) => void] {
  function change(next?: Unsent) {
    if (next) unsent.set(form, next);
    else unsent.delete(form);
    for (const listener of listeners) listener();
  }
  return [useSyncExternalStore(subscribe, () => unsent.get(form)), change];
}
