import { get, path } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { action } from "./widgets.js";

const REASONS = {
  own: "It is this user's own post.",
  following: "This user follows its author.",
  group: "This user is in its group.",
  tag: "This user follows one of its tags.",
  outside_group: "Its group is hidden, or closed to this user.",
  unknown_post: "There is no such post.",
  deleted: "The post or its author is deleted.",
  moderated: "The post is hidden, or its author is suspended.",
  not_following: "No author, group or tag of this user brings it.",
  private: "It is for its author alone.",
  blocked: "One of the two blocks the other.",
  muted: "This user mutes its author.",
  reply_to_stranger: "It answers someone whom this user does not follow.",
  reposts_off: "This user has turned its author's reposts off.",
  original_hidden: "It reposts something that this user may not see, or mutes.",
  muted_word: "It has a word that this user mutes.",
};

export const explanationOf = (user, post, signal) =>
  get(path("users", user, "home", "explain", post), { rank: true }, signal);

export const viaBadge = (via) =>
  via === "inbox"
    ? element("span", { class: "badge good via", title: "A worker wrote it to this reader's inbox" }, "pushed")
    : element("span", { class: "badge other via", title: "It was read from its author's outbox" }, "pulled");

export function scoreLine({ score, ...parts }) {
  const short = (number) => Number(number.toPrecision(2)).toLocaleString();
  const listed = Object.entries(parts).map(([name, value]) => ` · ${name}\u00a0${short(value)}`);
  return element("p", { class: "muted score" }, element("b", {}, `score\u00a0${short(score)}`), listed);
}

export function offerExplanations(user) {
  const [form, output] = [byId("explain"), fill(byId("explanation"))];
  form.onsubmit = action(async () => {
    try {
      const { shown, reason, via, rank } = await explanationOf(user, form.post.value.trim());
      const verdict = element("span", { class: `badge ${shown ? "good" : "bad"}` }, shown ? "shown" : "not shown");
      const heading = element("div", { class: "row" }, verdict, shown && viaBadge(via), element("code", {}, reason));
      fill(output, heading, element("p", {}, REASONS[reason]), rank && scoreLine(rank));
    } catch (error) {
      fill(output, element("p", { class: "error" }, error.message));
    }
  });
}

export function explainPost(id) {
  const form = byId("explain");
  form.post.value = id;
  form.post.focus();
  form.requestSubmit();
}
