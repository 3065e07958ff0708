/** These tests call a real server, which `tests/clients/test_typescript.py` starts. */

import { createHmac, randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";

import { Client, type ClientOptions, type Store } from "../src/index.js";

export const [URL, KEY, SECRET] = ["URL", "KEY", "SECRET"].map((name) => process.env[`TEST_${name}`]) as [
  string,
  string,
  string,
];

export const server = new Client(URL, { token: KEY });
export const unique = (name: string) => `${name}-${randomUUID().slice(0, 8)}`;
export const idsOf = (items: { id: string }[]) => items.map(({ id }) => id);

export function tokenFor(user: string, seconds = 600): string {
  const claims = { sub: user, scope: "write", exp: Math.floor(Date.now() / 1000) + seconds };
  const signed = [{ alg: "HS256" }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${signed}.${createHmac("sha256", SECRET).update(signed).digest("base64url")}`;
}

export const clientOf = (user: string, options?: ClientOptions) =>
  new Client(URL, { token: tokenFor(user), ...options });

export async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

/** Repeats the check until it stops throwing. */
export async function eventually<T>(check: () => T | Promise<T>, seconds = 40): Promise<T> {
  const began = Date.now();
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() - began > 1000 * seconds) throw error;
      await pause(Math.min(10 + (Date.now() - began) / 10, 200));
    }
  }
}

export const applied = () =>
  eventually(async () => {
    if ((await server.status()).lag > 0) throw new Error("The lag is not 0");
  });

/** Subscribes until the test ends, and waits for the first load. */
export async function opened<S extends Store<unknown>>(t: { after: (end: () => void) => void }, store: S): Promise<S> {
  t.after(store.subscribe(() => undefined));
  await store.reload();
  return store;
}

/** A network that holds back the answers to some requests, and notes every request. */
export class Gate {
  readonly sent: string[] = [];
  readonly held: (() => void)[] = [];
  holds?: RegExp;

  readonly fetch = async (url: string, init: RequestInit): Promise<Response> => {
    const line = `${init.method} ${url}`;
    const isHeld = this.holds?.test(line);
    this.sent.push(line);
    const response = await fetch(url, init);
    if (isHeld) await new Promise<void>((resolve) => this.held.push(resolve));
    return response;
  };

  open(): void {
    this.holds = undefined;
    for (const release of this.held.splice(0)) release();
  }
}
