/** The stores' promise: once all is quiet, each equals a fresh load. `SEEDS=7,8` repeats the histories of those seeds. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";

import fc from "fast-check";

import { FeedloomError, type FeedStore, isSending, Session, type Store } from "../src/index.js";
import { BadNetwork, type Fate } from "./network.js";
import { all, applied, clientOf, eventually, idsOf, opened, server, unique } from "./support.js";

const SEEDS = (process.env.SEEDS ?? "1,2,3").split(",").map(Number);
const [STEPS, SETTLE_MS, pageSize] = [90, 1_500, 3];
const FATES: Fate[] = [
  "fine",
  "fine",
  "fine",
  "slow there",
  "slow back",
  "slow back",
  "lost there",
  "lost back",
  "503",
];

const draws = fc.record({ act: fc.nat(), one: fc.nat(), other: fc.nat(), on: fc.boolean(), gapMs: fc.nat(80) });
type Draw = typeof draws extends fc.Arbitrary<infer Value> ? Value : never;
type Act = (draw: Draw) => unknown;

const pick = <T>(items: T[], number: number) => items[number % items.length]!;

/** Ann follows her friends throughout. What a stranger does is on no stream of hers. */
class Community {
  readonly ann = unique("ann");
  readonly friends = [unique("bob"), unique("cy")];
  readonly strangers = [unique("di"), unique("ed")];
  readonly tag = unique("tag");
  readonly group = unique("group");
  readonly posts: { id: string; author: string }[] = [];
  private count = 0;

  async begin() {
    await server.updateGroup(this.group, { access: "open" });
    for (const friend of this.friends) await server.follow(this.ann, friend);
    for (const stranger of this.strangers) await server.joinGroup(stranger, this.group);
    for (const author of [...this.strangers, ...this.friends, this.ann, ...this.strangers, ...this.friends])
      await this.write(author, {});
    await this.write(this.strangers[0]!, { group: this.group });
    await this.write(this.strangers[1]!, { tags: [this.tag] });
    await applied();
  }

  /** The first of Ann's own, which is never deleted. */
  get root() {
    return this.posts[4]!.id;
  }

  text = () => `text ${++this.count}`;
  by = (authors: string[], number: number) =>
    pick(
      this.posts.filter(({ author }) => authors.includes(author)),
      number,
    );

  async write(author: string, fields: object) {
    this.posts.push({ id: (await server.createPost(author, { text: this.text(), ...fields })).id, author });
  }

  ownActs(session: Session): Act[] {
    const { ann, posts, strangers } = this;
    const post = (fields: object) =>
      session.post({ text: this.text(), ...fields }).then(({ id }) => posts.push({ id, author: ann }));
    return [
      () => post({ tags: [this.tag] }),
      ({ one, on }) => post({ reply_to: on ? this.root : pick(posts, one).id }),
      ({ one }) => post({ quote_of: pick(posts, one).id }),
      ({ one }) => session.edit(this.by([ann], one).id, { text: this.text() }),
      ({ one }) => this.by([ann], one).id === this.root || session.delete(this.by([ann], one).id),
      ({ one, on }) => Promise.all([session.like(pick(posts, one).id, !on), session.like(pick(posts, one).id, on)]),
      ({ on }) => session.like(this.root, on),
      ({ one, other, on }) => session.react(pick(posts, one).id, pick(["love", "bookmark"], other), on),
      ({ one }) => session.bookmark(pick(posts, one).id),
      ({ one, on }) => session.repost(pick(posts, one % 8).id, on),
      ({ one, on }) => session.follow(pick(strangers, one), on),
      ({ one, other, on }) => session[pick(["mute", "block"] as const, other)](pick(strangers, one), on),
      ({ other, on }) => (other % 2 ? session.followTag(this.tag.toUpperCase(), on) : session.join(this.group, on)),
      () => session.updateProfile({ name: this.text() }),
      () => session.markSeen(new Date().toISOString()),
    ];
  }

  /** What these authors do, among themselves and with Ann. */
  postActs(authors: string[]): Act[] {
    const near = (number: number) => this.by([...authors, this.ann], number).id;
    const own = (number: number) => [this.by(authors, number).author, this.by(authors, number).id] as const;
    return [
      ({ one }) => this.write(pick(authors, one), {}),
      ({ one }) => this.write(pick(authors, one), { tags: [this.tag] }),
      ({ one, other, on }) => this.write(pick(authors, one), { reply_to: on ? this.root : near(other) }),
      ({ one, other }) => this.write(pick(authors, one), { quote_of: near(other) }),
      ({ one, other, on }) => server[on ? "repost" : "unrepost"](pick(authors, one), near(other % 4)),
      ({ one }) => server.editPost(...own(one), { text: this.text() }),
      ({ one }) => server.deletePost(...own(one)),
    ];
  }

  unstreamedActs(): Act[] {
    const { ann, posts } = this;
    const others = [...this.friends, ...this.strangers];
    return [
      ...this.postActs(others),
      ({ one, other, on }) => server[on ? "like" : "unlike"](pick(others, one), pick(posts, other).id),
      ({ one, on }) => server[on ? "follow" : "unfollow"](pick(others, one), ann),
      ({ one, on }) => server[on ? "follow" : "unfollow"](ann, pick(others, one)),
      ({ one, on }) => server[on ? "block" : "unblock"](pick(this.strangers, one), ann),
      ({ one, on }) => server.updateProfile(pick(others, one), { name: this.text(), private: on }),
      ({ one, on }) => server[on ? "hide" : "unhide"](this.by(others, one).id),
      ({ one, on }) =>
        server.editPost(this.by(others, one).author, this.by(others, one).id, {
          visibility: on ? "private" : "public",
        }),
    ];
  }
}

type Paging = Store<{ items: unknown[]; hasMore: boolean }> & { loadMore: () => Promise<void> };

/** Each store, with the plain requests that it must equal. */
function viewsOf(session: Session, { ann, friends, strangers, tag, group, root }: Community) {
  const plain = clientOf(ann);
  const feeds: [FeedStore, () => AsyncIterable<unknown>][] = [
    [session.feed({ pageSize }), () => plain.home(ann)],
    [session.feed({ pageSize, replies: false }), () => plain.home(ann, { replies: false })],
    [session.feed({ pageSize, author: friends[0] }), () => plain.listPosts(friends[0]!)],
    [session.feed({ pageSize, tag }), () => plain.listTagPosts(tag)],
    [session.feed({ pageSize, reacted: "bookmark" }), () => plain.listReactedPosts(ann, { kind: "bookmark" })],
  ];
  const [thread, bell] = [session.thread(root, { pageSize }), session.bell({ pageSize })];
  const lists: [Paging, () => AsyncIterable<unknown>][] = [
    ...feeds,
    [thread, () => plain.getThread(root)],
    [bell, () => plain.listNotifications(ann)],
    [session.list({ of: "tags" }), () => plain.listTags(ann)],
    [session.list({ of: "blocks" }), () => plain.listBlocks(ann)],
  ];
  const values: [Store<{ value: unknown }>, () => Promise<unknown>][] = [
    [session.profile(), () => plain.getProfile(ann)],
    [session.profile(strangers[0]), () => plain.getProfile(strangers[0]!)],
    [session.group(group), () => plain.getGroup(group)],
    [session.unread(), async () => (await plain.unreadNotifications(ann)).unread],
  ];

  async function compare() {
    for (const [feed] of feeds) feed.showNew();
    for (const [store, load] of lists) {
      const [{ items, hasMore, error }, fresh] = [store.getSnapshot(), await all(load())];
      assert.deepEqual({ items, error }, { items: hasMore ? fresh.slice(0, items.length) : fresh, error: undefined });
    }
    for (const [store, load] of values) assert.deepEqual(store.getSnapshot().value, await load());
    assert.deepEqual(thread.getSnapshot().post, await plain.getPost(root));
    assert.equal(bell.getSnapshot().unread, (await plain.unreadNotifications(ann)).unread);
  }
  return { home: feeds[0]![0], lists: lists.map(([store]) => store), values: values.map(([store]) => store), compare };
}

void describe("once quiet, a store equals a fresh load", { concurrency: true }, () => {
  for (const [seed, refreshes] of SEEDS.flatMap((each) => [false, true].map((way) => [each, way] as const))) {
    test(`seed ${seed}, ${refreshes ? "whatever anyone does" : "by the stream alone"}`, async (t) => {
      const sample = <T>(kind: fc.Arbitrary<T>, numRuns: number) => fc.sample(kind, { seed, numRuns, unbiased: true });
      const fates = fc.record({
        fate: fc.constantFrom(...FATES, refreshes ? "late" : "fine"),
        milliseconds: fc.nat(600),
      });
      const [community, network] = [new Community(), new BadNetwork(sample(fates, 500), !refreshes)];
      await community.begin();
      const client = clientOf(community.ann, { fetch: network.fetch, retries: 1 });
      const session = new Session(client, community.ann, {
        settleMs: SETTLE_MS,
        refreshMs: refreshes ? 2_000 : Infinity,
      });
      const { home, lists, values, compare } = viewsOf(session, community);
      await Promise.all([...lists, ...values].map((store) => opened(t, store)));

      const seen: string[][] = [];
      t.after(home.subscribe(() => seen.push(idsOf(home.getSnapshot().items.filter((post) => !isSending(post))))));
      const acts: Act[] = [
        ...community.ownActs(session),
        ...community.postActs(community.friends),
        ...(refreshes ? community.unstreamedActs() : []),
        ({ one }) => pick(lists, one).loadMore(),
        () => home.loadMore(),
        () => home.showNew(),
        () => network.cutStreams(),
      ];
      const acting = [];
      for (const draw of sample(draws, STEPS)) {
        acting.push(
          Promise.resolve(pick(acts, draw.act)(draw)).catch((error) =>
            assert.ok(error instanceof FeedloomError, error as Error),
          ),
        );
        await pause(draw.gapMs); // paces the history
      }
      await Promise.all(acting);
      // Faults go on through the loads that follow the last act, and nothing later may put a wrong one right.
      if (refreshes) network.isHealed = true;
      await applied();
      await eventually(async () => {
        assert.ok(refreshes || network.idleMs > SETTLE_MS + 500, "The stores are still busy");
        await compare();
      }, 90);

      network.isHealed = true;
      for (const store of lists) while (store.getSnapshot().hasMore) await store.loadMore();
      await eventually(compare);
      for (const ids of seen) assert.equal(new Set(ids).size, ids.length, "Home had a post twice");
      assert.ok(network.met.size >= 5 && seen.length > STEPS / 3, "The history was too calm");
    });
  }
});
