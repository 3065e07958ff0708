/** Calls a route by its path in the OpenAPI document, so that the compiler checks the method, the body and the answer. */

import type { paths } from "./schema.js";
import type { Transport } from "./transport.js";
import type { Cancellable, Page } from "./types.js";
import { urlOf } from "./urls.js";

type Method = "get" | "put" | "post" | "patch" | "delete";
type RouteWith<M extends Method> = { [R in keyof paths]: paths[R][M] extends object ? R : never }[keyof paths];
type Json<Message> = Message extends { content: { "application/json": infer Value } } ? Value : undefined;
type Answer<Operation> = Operation extends { responses: infer All } ? Json<All[keyof All]> : never;
type Body<Operation> = Operation extends { requestBody?: infer Message } ? Json<Message> : never;
type Parameters<Operation> = Operation extends { parameters: { query?: infer Given } }
  ? ([NonNullable<Given>] extends [never] ? unknown : NonNullable<Given>) & Cancellable
  : never;
type Ids<Route> = Route extends `${string}{${string}}${infer Rest}` ? [string, ...Ids<Rest>] : [];

/** Await it for one page, or use `for await` for every item from that page on. */
export type Paged<P> = P extends Page<infer Item> ? Promise<P> & AsyncIterable<Item> : never;

export class Routes {
  constructor(private readonly transport: Transport) {}

  async get<R extends RouteWith<"get">>(route: R, ids: Ids<R>, query?: Parameters<paths[R]["get"]>) {
    return (await this.read(route, ids, query)) as Answer<paths[R]["get"]>;
  }

  pages<R extends RouteWith<"get">>(route: R, ids: Ids<R>, query?: Parameters<paths[R]["get"]>) {
    const read = (change?: object) => this.read(route, ids, { ...query, ...change }) as Promise<Page<unknown>>;
    const first = read();
    async function* items() {
      let page = await first;
      for (yield* page.items; page.next_cursor; yield* page.items) page = await read({ cursor: page.next_cursor });
    }
    return Object.assign(first, { [Symbol.asyncIterator]: items }) as unknown as Paged<Answer<paths[R]["get"]>>;
  }

  async send<M extends Method, R extends RouteWith<M>>(
    method: M,
    route: R,
    ids: Ids<R>,
    body?: Body<paths[R][M]>,
    headers?: Record<string, string>,
  ) {
    const request = { method: method.toUpperCase(), url: urlOf(route, ids, {}), headers };
    const content = body && { body: JSON.stringify(body), headers: { ...headers, "Content-Type": "application/json" } };
    return (await this.transport.json({ ...request, ...content })) as Answer<paths[R][M]>;
  }

  async text<R extends RouteWith<"get">>(route: R, ids: Ids<R>, { signal }: Cancellable = {}) {
    return this.transport.text({ method: "GET", url: urlOf(route, ids, {}), signal });
  }

  async sendLines<R extends RouteWith<"post">>(route: R, values: Iterable<object>) {
    const body = Array.from(values, (value) => JSON.stringify(value)).join("\n");
    const headers = { "Content-Type": "application/x-ndjson" };
    return (await this.transport.json({ method: "POST", url: route, body, headers })) as Answer<paths[R]["post"]>;
  }

  private async read(route: string, ids: string[], { signal, ...query }: Cancellable = {}) {
    return this.transport.json({ method: "GET", url: urlOf(route, ids, query), signal });
  }
}
