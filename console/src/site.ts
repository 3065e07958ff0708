import type { Client } from "feedloom";
import { createContext, useContext } from "react";

export interface Site {
  client: Client;
  /** Whether the credential is no user's token, and so may explain and moderate. */
  isOperator: boolean;
  /** Shows a short message, and reads it out. */
  tell: (message: string) => void;
}

export const SiteContext = createContext<Site | null>(null);

export const useSite = () => useContext(SiteContext) as Site;

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** Lets an action run on, and tells its failure. The stores have rolled it back by then. */
export function useAct() {
  const { tell } = useSite();
  return (action: Promise<unknown>, done?: string) =>
    void action.then(
      () => done && tell(done),
      (error) => tell(messageOf(error)),
    );
}
