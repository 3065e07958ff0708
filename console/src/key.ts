/** The key or token that the operator has entered. */

const NAME = "feedloom-key";

export const storedKey = (): string => sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME) ?? "";

/** It outlasts a reload in any case, and this tab only if it is remembered. */
export function storeKey(key: string, isRemembered: boolean): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(NAME);
  if (key) (isRemembered ? localStorage : sessionStorage).setItem(NAME, key);
}

/** The user of a JWT, who is the only one that it can view as. A server key has none. */
export function ownerOf(key: string): string | undefined {
  try {
    const claims = atob((key.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/"));
    const bytes = Uint8Array.from(claims, (each) => each.charCodeAt(0));
    return (JSON.parse(new TextDecoder().decode(bytes)) as { sub?: string | number }).sub?.toString();
  } catch {
    return undefined;
  }
}

/** A `fetch` that asks for another key the first time that this one is refused. */
export function noticingRefusal(key: string, ask: (reason: string) => void) {
  let hasAsked = false;
  return async (url: string, init: RequestInit): Promise<Response> => {
    const response = await fetch(url, init);
    if (response.status === 401 && key === storedKey() && !hasAsked) {
      hasAsked = true;
      ask(key ? "The server refused the last one." : "This server needs one.");
    }
    return response;
  };
}
