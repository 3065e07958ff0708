import { call, get, path, pause, streamOf } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { PostCard } from "./post.js";
import { failure } from "./widgets.js";

const MOST_WAITING = 200;
const MOST_CARDS = 1000;
const NEAR_TOP_PIXELS = 300;

// One user's home in one order, from when it is opened until `signal` aborts.
export class Feed {
  cards = new Map();
  waiting = new Map();
  mayExplain = true;

  constructor({ user, order, signal, reload, relate }) {
    Object.assign(this, { user, order, signal, reload, relate });
    this.list = fill(byId("posts"));
    this.end = byId("feed-end");
    const onChanges = (changes) => changes.at(-1).isIntersecting && this.loadMore(); // a quick scroll brings several
    this.watcher = new IntersectionObserver(onChanges, { rootMargin: "600px" });
    signal.addEventListener("abort", () => this.watcher.disconnect());
    byId("waiting").onclick = () => this.showWaiting();
    this.countWaiting();
    this.setLive("connecting", "");
    this.loadMore();
  }

  async loadMore() {
    this.watcher.disconnect();
    fill(this.end, [1, 2, 3].map(() => element("div", { class: "card skeleton", role: "img", "aria-label": "Loading" })));
    try {
      const home = path("users", this.user, "home");
      const first = !this.cursor;
      const poll = first && this.order === "ranked" && (await get(home, { limit: 1 }, this.signal)).poll;
      const page = await get(this.order === "ranked" ? `${home}/ranked` : home, { cursor: this.cursor }, this.signal);
      if (this.signal.aborted) return;
      for (const post of page.items) if (!this.cards.has(post.id)) this.list.append(this.add(post).node);
      this.cursor = page.next_cursor;
      this.finished = !this.cursor;
      this.loadedDownTo = this.order === "ranked" || this.finished ? 0n : BigInt(page.items.at(-1)?.id ?? 0);
      if (this.cursor) this.watcher.observe(this.end);
      if (first) this.keepListening(poll || page.poll);
      this.describeEnd();
    } catch (error) {
      if (this.signal.aborted) return;
      if (!this.cursor) this.setLive("offline", "bad");
      fill(this.end, failure(error, () => this.loadMore()));
    }
  }

  describeEnd() {
    if (!this.finished) return;
    const empty = [element("h2", {}, "Nothing here yet"), element("p", {}, "Write a post, or follow someone who has.")];
    fill(this.end, this.cards.size > 0 ? element("p", {}, "That is all of it.") : empty);
  }

  async keepListening(poll) {
    while (!this.signal.aborted) {
      try {
        for await (const { event, id, data } of streamOf(this.user, poll, this.signal)) {
          if (this.signal.aborted) return;
          if (event === "reset") return this.reload();
          this.setLive("live", "good");
          poll = id;
          if (["post", "edit", "delete"].includes(event)) this.take(event, JSON.parse(data));
        }
      } catch (error) {
        if (error.status === 401 || error.status === 403) return this.setLive("offline", "bad");
      }
      if (!this.signal.aborted) this.setLive("reconnecting", "bad");
      await pause(1000 + 1000 * Math.random());
    }
  }

  take(event, post) {
    if (event === "delete") return this.remove(post.id);
    if (this.cards.has(post.id)) return event === "edit" && this.cards.get(post.id).show(post);
    if (event === "edit") return this.waiting.has(post.id) && this.waiting.set(post.id, post);
    if (BigInt(post.id) < this.loadedDownTo) return; // a later page has it in its place
    // Posts wait rather than move what is being read, or break the ranking.
    if (this.order !== "ranked" && scrollY < NEAR_TOP_PIXELS && this.cards.size < MOST_CARDS) return this.prepend(post);
    if (this.waiting.size < MOST_WAITING) this.waiting.set(post.id, post);
    this.countWaiting();
  }

  showWaiting() {
    scrollTo(0, 0);
    const tooMany = this.waiting.size === MOST_WAITING || this.cards.size >= MOST_CARDS;
    if (this.order === "ranked" || tooMany) return this.reload();
    for (const post of this.waiting.values()) this.prepend(post);
  }

  countWaiting() {
    const count = this.waiting.size;
    byId("waiting").hidden = count === 0;
    byId("waiting").textContent = `${count}${count === MOST_WAITING ? "+" : ""} new ${count === 1 ? "post" : "posts"}`;
  }

  setLive(text, tone) {
    const badge = byId("live");
    if (badge.textContent !== text) Object.assign(badge, { textContent: text, className: `badge ${tone}` });
  }

  add(post) {
    return this.cards.set(post.id, new PostCard(this, post)).get(post.id);
  }

  prepend(post) {
    if (this.signal.aborted) return;
    this.waiting.delete(post.id);
    this.countWaiting();
    if (this.cards.has(post.id)) return;
    this.list.prepend(this.add(post).node);
    this.list.firstChild.classList.add("fresh");
    this.describeEnd();
  }

  // Applies `edit` to the post wherever it shows, since counts trail a write.
  change(id, edit) {
    for (const card of this.cards.values()) {
      if (card.subject.id !== id) continue;
      edit(card.subject);
      card.show(card.post);
    }
  }

  async delete(id) {
    await call("DELETE", path("users", this.user, "posts", id));
    this.remove(id);
  }

  // Keeps the reader's place, which a reload would not.
  removeAuthor(author, { repostsOfThemToo }) {
    const shown = [...this.cards.values()];
    const goes = ({ post, subject }) => post.author.id === author || (repostsOfThemToo && subject.author.id === author);
    const focused = shown.findIndex((card) => card.node.contains(document.activeElement));
    for (const card of shown.filter(goes)) this.remove(card.post.id);
    for (const post of this.waiting.values()) if (post.author.id === author) this.remove(post.id);
    if (focused >= 0) shown.slice(focused).find((card) => !goes(card))?.node.querySelector("a").focus();
  }

  remove(id) {
    for (const card of this.cards.values()) {
      if (card.post.id === id || card.subject.id === id) {
        card.node.remove();
        this.cards.delete(card.post.id);
      } else if (card.subject.reposted === id) {
        card.subject.reposted = null;
        card.subject.counts.reposts--;
        card.show(card.post);
      }
    }
    this.waiting.delete(id);
    this.countWaiting();
    this.describeEnd();
  }
}
