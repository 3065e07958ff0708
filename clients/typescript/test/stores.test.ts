import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { Forbidden, isSending, isServed, NotFound, type Post, Session, Unavailable } from "../src/index.js";
import { all, applied, clientOf, eventually, Gate, idsOf, opened, server, unique } from "./support.js";

/** Ann, who follows Bob, with a session that hears only what the stream tells. */
async function scene(postCount = 1) {
  const [ann, bob, gate, posts] = [unique("ann"), unique("bob"), new Gate(), [] as Post[]];
  await server.follow(ann, bob);
  while (posts.length < postCount) posts.unshift(await server.createPost(bob, { text: "hello" }));
  await applied();
  const session = new Session(clientOf(ann, { fetch: gate.fetch }), ann, { refreshMs: Infinity });
  return { ann, bob, gate, session, posts, post: posts[0]! };
}

void describe("stores", { concurrency: true }, () => {
  test("a like shows at once wherever the post does, and quick toggles end on the last", async (t) => {
    const { ann, bob, gate, session, post } = await scene();
    await server.createPost(bob, { quote_of: post.id });
    const [feed, thread] = [await opened(t, session.feed({ author: bob })), await opened(t, session.thread(post.id))];
    const likes = () =>
      [feed.getSnapshot().items[0]?.quote_of, feed.getSnapshot().items[1], thread.getSnapshot().post].map(
        (each) => isServed(each) && each.counts.likes,
      );
    gate.holds = /^PUT/;
    const toggles = [session.like(post.id)];
    assert.deepEqual(likes(), [1, 1, 1]);
    await eventually(() => assert.equal(gate.held.length, 1));
    toggles.push(...[false, true, false].map((on) => session.like(post.id, on)));
    assert.deepEqual(likes(), [0, 0, 0]);
    gate.open();
    await Promise.all(toggles);
    assert.deepEqual(
      gate.sent.filter((line) => line.endsWith("/like")).map((line) => line.split(" ")[0]),
      ["PUT", "DELETE"],
    );
    assert.equal((await server.getPost(post.id, { viewer: ann })).liked, false);
  });

  test("what is refused rolls back", async (t) => {
    const { session, post } = await scene();
    const feed = await opened(t, session.feed());
    const before = feed.getSnapshot();
    const [reacting, posting] = [
      session.react(post.id, "unlisted"),
      session.post({ text: "hi", group: unique("closed") }),
    ];
    const [draft, reacted] = feed.getSnapshot().items;
    assert.deepEqual([isSending(draft!), reacted?.reactions], [true, { unlisted: 1 }]);
    await Promise.all([assert.rejects(reacting, Forbidden), assert.rejects(posting, Forbidden)]);
    assert.deepEqual(feed.getSnapshot(), before);
  });

  test("a slow answer does not replace a later one", async (t) => {
    const { bob, gate, session, post } = await scene();
    gate.holds = /thread/;
    const thread = session.thread(post.id);
    const opening = opened(t, thread);
    await eventually(() => assert.equal(gate.held.length, 1));
    await server.editPost(bob, post.id, { text: "edited" });
    const feed = await opened(t, session.feed());
    await eventually(() => assert.equal(feed.getSnapshot().items[0]?.text, "edited"));
    gate.held.shift()?.();
    await eventually(() => assert.notEqual(thread.getSnapshot().post, undefined));
    assert.equal(thread.getSnapshot().post?.text, "edited");
    gate.open();
    await opening;
  });

  test("new posts wait, a repost does not take its original away, and one's own post shows them", async (t) => {
    const { bob, session, posts, post } = await scene(3);
    const feed = await opened(t, session.feed({ pageSize: 2 }));
    await server.repost(bob, post.id);
    await server.createPost(bob, {});
    await eventually(() => assert.equal(feed.getSnapshot().waiting, 2));
    await feed.loadMore();
    assert.deepEqual(idsOf(feed.getSnapshot().items), idsOf(posts));
    const own = await session.post({ text: "mine" });
    await eventually(() => assert.equal(feed.getSnapshot().waiting, 0));
    assert.deepEqual(idsOf(feed.getSnapshot().items), idsOf(await all(server.home(session.user))));
    assert.equal(feed.getSnapshot().items[0]?.id, own.id);
  });

  test("a new post costs a long feed only its first page, and a flood stops it reading", async (t) => {
    const { ann, bob, gate, session, posts } = await scene(8);
    const feed = await opened(t, session.feed({ pageSize: 2 }));
    while (feed.getSnapshot().hasMore) await feed.loadMore();
    await server.createPost(bob, {});
    await eventually(() => assert.equal(feed.getSnapshot().waiting, 1));
    await eventually(async () => {
      const waiting = feed.getSnapshot().waiting;
      gate.sent.length = 0;
      await server.createPost(bob, {});
      await eventually(() => assert.equal(feed.getSnapshot().waiting, waiting + 1));
      assert.deepEqual(new Set(gate.sent.map((line) => line.split("?")[1])), new Set(["limit=2"]));
    });

    await Promise.all(
      Array.from({ length: 10 }, async () => {
        for (let count = 0; count < 11; count++) await server.createPost(bob, {});
      }),
    );
    await eventually(() => assert.ok(feed.getSnapshot().waiting >= 100, "Not flooded"));
    await server.deletePost(bob, posts.shift()!.id);
    await eventually(() => assert.deepEqual(idsOf(feed.getSnapshot().items), idsOf(posts)));
    const newest = await server.createPost(bob, {});
    await eventually(async () => assert.equal((await server.home(ann)).items[0]?.id, newest.id));
    feed.showNew();
    const { items } = await server.home(ann, { limit: 2 });
    await eventually(() => assert.deepEqual(feed.getSnapshot().items, items));
  });

  test("a ranked feed keeps its order until it is told otherwise", async (t) => {
    const { ann, session, posts } = await scene(3);
    const feed = await opened(t, session.feed({ ranked: true }));
    const order = idsOf(feed.getSnapshot().items);
    for (const fan of "abcde") await server.like(unique(fan), posts[2]!.id);
    await eventually(async () => assert.equal((await server.rankedHome(ann)).items[0]?.id, posts[2]!.id));
    await feed.reload();
    assert.deepEqual(idsOf(feed.getSnapshot().items), order);
    feed.showNew();
    assert.equal(feed.getSnapshot().items[0]?.id, posts[2]!.id);
  });

  test("a ranked feed loses the posts of an author who blocks the user, also those below its pages", async (t) => {
    const { ann, bob, session } = await scene(3);
    const feed = await opened(t, session.feed({ ranked: true, pageSize: 2 }));
    const cy = unique("cy");
    await server.follow(ann, cy);
    for (const text of "abc") await server.createPost(cy, { text });
    await server.block(bob, ann);
    await applied();
    await feed.reload();
    await eventually(() =>
      assert.deepEqual(
        feed.getSnapshot().items.filter(({ author }) => author.id === bob),
        [],
      ),
    );
  });

  test("a store that keeps failing holds up no other, a 500 clears nothing, and a refused stream backs off", async (t) => {
    const { ann, bob } = await scene();
    let [isBroken, streams, refreshes] = [false, 0, 0];
    function failing(url: string, init: RequestInit) {
      if (url.includes("stream")) return Promise.resolve(new Response("", { status: (streams++, 403) }));
      if (url.includes("/home")) refreshes++;
      return isBroken && url.includes("/posts") ? Promise.resolve(new Response("", { status: 500 })) : fetch(url, init);
    }
    const session = new Session(clientOf(ann, { fetch: failing }), ann, { refreshMs: 100, settleMs: 300 });
    const [home, posts] = [await opened(t, session.feed()), await opened(t, session.feed({ author: bob }))];
    isBroken = true;
    await eventually(() => assert.equal(posts.getSnapshot().error?.status, 500));
    await server.createPost(bob, {});
    await eventually(() => assert.deepEqual([home.getSnapshot().waiting, refreshes > 20], [1, true]));
    assert.deepEqual([posts.getSnapshot().items.length, streams < refreshes / 2], [1, true]);
  });

  test("an outage keeps the data, a refusal clears it, and posting again after one makes one post", async (t) => {
    const { ann, bob, post } = await scene();
    let isDown = false;
    async function failing(url: string, init: RequestInit) {
      const response = await fetch(url, init);
      if (isDown) throw new TypeError("down");
      return response;
    }
    const session = new Session(clientOf(ann, { fetch: failing, retries: 0 }), ann, { stream: false, refreshMs: 200 });
    const thread = await opened(t, session.thread(post.id));
    isDown = true;
    for (const text of ["once", "other"]) await assert.rejects(session.post({ text }), Unavailable);
    await eventually(() => assert.equal(thread.getSnapshot().error?.constructor, Unavailable));
    assert.equal(thread.getSnapshot().post?.id, post.id);
    isDown = false;
    const again = [await session.post({ text: "once" }), await session.post({ text: "other" })];
    assert.deepEqual(idsOf(again.reverse()), idsOf(await all(server.listPosts(ann))));
    await server.deletePost(bob, post.id);
    await eventually(() => assert.equal(thread.getSnapshot().error?.constructor, NotFound));
    assert.equal(thread.getSnapshot().post, undefined);
  });
});
