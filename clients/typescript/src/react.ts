/** Hooks for the stores of a `Session`. Each gives its store's state, along with the store's own functions. */

"use client";

import { createContext, createElement, type ReactNode, useContext, useMemo, useSyncExternalStore } from "react";

import type { Session } from "./stores/session.js";
import type { Store } from "./stores/store.js";

const SessionContext = createContext<Session | null>(null);

export const SessionProvider = ({ session, children }: { session: Session; children?: ReactNode }) =>
  createElement(SessionContext.Provider, { value: session }, children);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) throw new Error("Feedloom's hooks need a <SessionProvider> above them");
  return session;
}

export const useStore = <State>(store: Store<State>) =>
  useSyncExternalStore(store.subscribe, store.getSnapshot, store.getSnapshot);

type Maker = "feed" | "thread" | "profile" | "group" | "bell" | "unread" | "list" | "reactions" | "connection";
type Controls<S> = Pick<S, Extract<keyof S, "reload" | "loadMore" | "showNew">>;
type Hook<Name extends Maker, Made extends Store<unknown> = ReturnType<Session[Name]>> = (
  ...given: Parameters<Session[Name]>
) => ReturnType<Made["getSnapshot"]> & Controls<Made>;

/** The store lasts while the arguments are equal, so they can be written in place. */
function hookFor<Name extends Maker>(name: Name): Hook<Name> {
  function useMade(...given: unknown[]) {
    const [session, key] = [useSession(), JSON.stringify(given)];
    const store = useMemo(() => {
      const same = (JSON.parse(key) as unknown[]).map((each) => each ?? undefined);
      return (session[name] as (...given: unknown[]) => Store<object>)(...same);
    }, [session, key]);
    const { reload, loadMore, showNew } = store as Partial<Record<"reload" | "loadMore" | "showNew", unknown>>;
    return { ...useStore(store), reload, loadMore, showNew };
  }
  return useMade as unknown as Hook<Name>;
}

export const useFeed = hookFor("feed");
export const useThread = hookFor("thread");
export const useProfile = hookFor("profile");
export const useGroup = hookFor("group");
export const useBell = hookFor("bell");
export const useUnread = hookFor("unread");
export const useList = hookFor("list");
export const useReactions = hookFor("reactions");
export const useConnection = hookFor("connection");
