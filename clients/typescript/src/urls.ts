import { InvalidInput } from "./errors.js";

type QueryValues = Record<string, string | number | boolean | readonly string[] | null | undefined>;

/** Fills the route's `{names}` with the ids, in order. It does without `URL`, which React Native has only in part. */
export function urlOf(route: string, ids: readonly string[], query: QueryValues): string {
  const left = [...ids];
  const path = route.replace(/\{(\w+)\}/g, (_, name: string) => segment(name, left.shift()));
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value == null ? [] : `${name}=${escaped(name, String(value))}`)),
  );
  return pairs.length > 0 ? `${path}?${pairs.join("&")}` : path;
}

function segment(name: string, id: unknown): string {
  // Or `undefined` would become a user, and a number would be a rounded post id.
  if (typeof id !== "string") throw new InvalidInput(`${name}: an id is a string, not ${typeof id}`);
  // These would lead to another route. A tag may begin with a sign, which keeps it whole.
  if (!["", ".", ".."].includes(id)) return escaped(name, id);
  if (name === "tag") return `%23${id}`;
  throw new InvalidInput(`${name}: an id cannot be empty, '.' or '..'`);
}

function escaped(name: string, text: string): string {
  try {
    return encodeURIComponent(text);
  } catch {
    throw new InvalidInput(`${name}: it has half of a character`);
  }
}
