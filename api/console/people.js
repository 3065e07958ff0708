import { get, path } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { action, avatar, quietButton, userLink } from "./widgets.js";

const LISTS = [
  ["following", "Following", "Unfollow"],
  ["followers", "Followers"],
  ["mutes", "Muted", "Unmute"],
  ["blocks", "Blocked", "Unblock"],
];

export async function showPeople(user, relate, signal) {
  const form = byId("relate");
  form.onsubmit = action(async (event) => {
    await relate("PUT", event.submitter.value, form.target_id.value.trim());
    form.reset();
  });
  const open = [...byId("relations").children].map((each) => each.open);
  fill(byId("relations"), LISTS.map((list, index) => listOf(user, list, open[index], relate, signal)));

  const describe = (profile, line) => {
    const lines = element("div", {}, userLink(profile), element("span", { class: "muted" }, line));
    if (!signal.aborted) fill(byId("profile"), element("div", { class: "row" }, avatar(profile), lines));
  };
  describe({ id: user }, "Loading…");
  try {
    const profile = await get(path("users", user), {}, signal);
    const { following, followers } = profile.counts;
    describe(profile, `${following.toLocaleString()} following · ${followers.toLocaleString()} ${followers === 1 ? "follower" : "followers"}`);
  } catch (error) {
    describe({ id: user }, error.message);
  }
}

function listOf(user, [kind, title, undo], open, relate, signal) {
  const list = element("ul");
  const row = (each) =>
    element("li", { class: "row" }, userLink(each), undo && quietButton(undo, () => relate("DELETE", kind, each.id)));

  async function load(cursor) {
    const last = list.appendChild(element("li", { class: "muted" }, "Loading…"));
    try {
      const { items, next_cursor: next } = await get(path("users", user, kind), { cursor }, signal);
      last.before(...items.map(row));
      if (next) fill(last, quietButton("Show more", () => (last.remove(), load(next))));
      else if (list.children.length > 1) last.remove();
      else last.textContent = "Nobody";
    } catch (error) {
      last.textContent = error.message;
    }
  }

  const details = element("details", { toggle: () => details.open && fill(list) && load() });
  details.open = open;
  return fill(details, element("summary", {}, title), list);
}
