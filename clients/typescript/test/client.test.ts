import assert from "node:assert/strict";
import { test } from "node:test";

import {
  Client,
  Conflict,
  FeedloomError,
  Forbidden,
  InvalidInput,
  NotFound,
  PollExpired,
  Unauthorized,
  Unavailable,
} from "../src/index.js";
import { all, applied, clientOf, eventually, idsOf, KEY, server, tokenFor, unique, URL } from "./support.js";

test("each route has a method of its name, which calls it", async () => {
  const { paths } = (await (await fetch(`${URL}/openapi.json`)).json()) as {
    paths: Record<string, Record<string, { operationId: string }>>;
  };
  const more: Record<string, unknown> = {
    createPost: {},
    newPosts: "p",
    getPosts: ["1"],
    getProfiles: ["a"],
    publishEvents: [],
  };
  for (const [route, methods] of Object.entries(paths)) {
    for (const [method, { operationId }] of Object.entries(methods)) {
      let sent = "";
      const note = (url: string, init: RequestInit) => {
        sent = `${init.method} ${url.split("?")[0]}`;
        return Promise.resolve(new Response("", { status: 404 }));
      };
      const name = operationId.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
      const client = new Client("", { fetch: note }) as unknown as Record<string, (...given: unknown[]) => never>;
      const answer = client[name]!(...(route.match(/(?<=\{)\w+/g) ?? []), more[name]);
      await assert.rejects(name === "stream" ? all(answer) : answer, NotFound);
      assert.equal(sent, `${method.toUpperCase()} ${route.replace(/[{}]/g, "")}`);
    }
  }
});

test("ids and filters stay text, and iterators cross pages", async () => {
  const [ann, bob, key] = [unique("a b"), unique("민준"), unique("50%?#&")];
  assert.equal(await server.follow(ann, bob), undefined);
  const posts = [await server.createPost(bob, { key, tags: ["..", "a/b"], kind: "photo", extra: { n: 1 } })];
  for (const kind of ["poll", "note"]) posts.unshift(await server.createPost(bob, { kind }));
  await applied();
  assert.deepEqual(await all(server.home(ann, { limit: 1 })), posts);
  assert.deepEqual((await server.home(ann, { kind: ["photo", "poll"] })).items, posts.slice(1));
  assert.deepEqual((await server.getPosts([`key:${key}`, "1"])).items, posts.slice(2));
  for (const tag of ["..", "a/b"])
    assert.deepEqual((await server.listTagPosts(tag, { limit: 1 })).items, posts.slice(2));
  assert.deepEqual(idsOf((await server.getProfiles([bob, ann])).items), [bob, ann]);
  assert.match(await server.exportUser(bob), /"kind":"photo"/);
  const event = { v: 1, type: "user.active", at: new Date(), user: ann };
  assert.deepEqual(await server.publishEvents([event, event]), { accepted: 2 });
  await server.updateProfile(ann, { private: true });
  assert.deepEqual(await server.follow(bob, ann), { state: "requested" });
});

test("errors are typed, and an id that would lead elsewhere is never sent", async () => {
  const [ann, bob] = [unique("ann"), unique("bob")];
  await server.createPost(ann, { key: ann });
  const silent = new Client(URL, { fetch: () => assert.fail("sent") });
  const cases: [typeof FeedloomError, number | undefined, () => Promise<unknown>][] = [
    [NotFound, 404, () => server.getPost("1")],
    [Conflict, 409, () => server.createPost(bob, { key: ann })],
    [InvalidInput, 422, () => server.home(ann, { limit: 0 })],
    [Unauthorized, 401, () => new Client(URL).status()],
    [Forbidden, 403, () => all(clientOf(ann).stream(bob))],
    [PollExpired, 410, () => server.newPosts(ann, "kqFukc47msoA")],
    [PollExpired, undefined, () => all(server.stream(ann, { poll: "kqFukc47msoA" }))],
    [InvalidInput, undefined, () => new Client(URL, { token: "sécret" }).status()],
    [InvalidInput, undefined, () => silent.unfollow(ann, "..")],
    [InvalidInput, undefined, () => silent.home("\ud800")],
    [InvalidInput, undefined, () => silent.deleteUser(undefined as never)],
    [FeedloomError, undefined, () => new Client(URL, { fetch: () => fetch(URL) }).status()],
  ];
  for (const [kind, status, call] of cases) {
    await assert.rejects(call, (error: FeedloomError) => error.constructor === kind && error.status === status);
  }
  await assert.rejects(server.home(ann, { signal: AbortSignal.abort() }), { name: "AbortError" });
});

test("a post whose answers are lost or late is made once", async () => {
  const ann = unique("ann");
  let tries = 0;
  async function losing(url: string, init: RequestInit) {
    const response = await fetch(url, { ...init, signal: null });
    if (++tries === 1) throw new TypeError("lost");
    if (tries === 2)
      await eventually(() => assert.equal(init.signal?.aborted, true)).then(() => assert.fail("timed out"));
    return response;
  }
  const post = await clientOf(ann, { fetch: losing, timeoutMs: 1_500 }).createPost(ann, { text: "once" });
  assert.deepEqual([idsOf(await all(server.listPosts(ann))), tries >= 3], [[post.id], true]);
  tries = 0;
  await assert.rejects(clientOf(ann, { fetch: losing, retries: 0 }).home(ann), Unavailable);
});

test("requests share one token, and one new token when it is refused", async () => {
  const ann = unique("ann");
  const tokens = [tokenFor(ann, -1), tokenFor(ann), "never asked for"];
  const client = new Client(URL, { token: () => Promise.resolve(tokens.shift()!) });
  await Promise.all([1, 2, 3, 4].map(() => client.home(ann)));
  await client.home(ann);
  assert.equal(tokens.length, 1);
  await assert.rejects(new Client(URL, { token: () => tokenFor(ann, -1) }).home(ann), Unauthorized);
});

test("a stream goes on from its heartbeat's token after a cut, and with a new JWT after its own expires", async () => {
  const ann = unique("ann");
  const missed: string[] = [];
  let [connections, cut] = [0, new AbortController()];
  async function breaking(url: string, init: RequestInit) {
    if (connections++ > 0) missed.push((await server.createPost(ann, {})).id);
    await applied();
    cut = new AbortController();
    init.signal?.addEventListener("abort", cut.abort.bind(cut));
    return fetch(url, { ...init, signal: cut.signal });
  }
  const client = new Client(URL, { token: () => tokenFor(ann, 3), fetch: breaking });
  const heard = [];
  for await (const event of client.stream(ann, { onConnection: () => connections === 1 && cut.abort() })) {
    if (heard.push(event.kind === "post" && event.id) === 2) break;
  }
  assert.deepEqual(heard, missed.slice(0, 2));
});

test("a kind of event that a newer server sends is skipped", async () => {
  const frames = 'event: like\nid: a\ndata: {}\n\nevent: delete\nid: b\ndata: {"id": "1", "why": 2}\n\n';
  const answer = new Response(frames, { headers: { "Content-Type": "text/event-stream" } });
  const stream = new Client(URL, { token: KEY, fetch: () => Promise.resolve(answer) }).stream("ann");
  assert.deepEqual((await stream.next()).value, { kind: "delete", id: "1", poll: "b" });
  await stream.return();
});

test("a token function that hangs is given up on, and called again", async () => {
  const tokens = [new Promise<string>(() => undefined), Promise.resolve(KEY)];
  const client = new Client(URL, { token: () => tokens.shift() ?? KEY, timeoutMs: 1_000, retries: 9 });
  assert.deepEqual([await client.healthz(), tokens], [{ status: "ok" }, []]);
});
