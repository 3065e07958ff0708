import { keepCharting } from "./activity.js";
import { call, events, get, path, postingOnce } from "./api.js";
import { byId, element, fill, offerThemes } from "./dom.js";
import { offerExplanations } from "./explain.js";
import { Feed } from "./feed.js";
import { showPeople } from "./people.js";
import { action, homeLink, toast } from "./widgets.js";

const DONE = { following: ["Following", "Unfollowed"], mutes: ["Muted", "Unmuted"], blocks: ["Blocked", "Unblocked"] };

let view = new AbortController();
let charting = new AbortController();

function render() {
  view.abort();
  view = new AbortController();
  const { user, order = "newest" } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  byId("welcome").hidden = Boolean(user);
  for (const id of ["home", "people", "why"]) byId(id).hidden = !user;
  byId("pick").user.value = user ?? "";
  document.title = user ? `${user} · Feedloom` : "Feedloom console";
  if (user) showHome(user, order, view.signal);
}

function showHome(user, order, signal) {
  async function relate(method, kind, target) {
    const answer = await call(method, path("users", user, kind, target));
    if (answer?.state === "requested") return toast(`Asked to follow ${target}, whose account is private`);
    toast(`${DONE[kind][method === "PUT" ? 0 : 1]} ${target}`);
    if ((kind === "following") === (method === "PUT")) return render();
    feed.removeAuthor(target, { repostsOfThemToo: kind !== "following" });
    showPeople(user, relate, signal);
  }

  for (const tab of ["newest", "ranked"]) {
    Object.assign(byId(tab), { href: homeLink(user, tab), ariaCurrent: tab === order ? "page" : null });
  }
  const feed = new Feed({ user, order, signal, relate, reload: render });
  const [form, send] = [byId("compose"), postingOnce(user)];
  if (form.dataset.user !== user) form.reset();
  form.dataset.user = user;
  form.text.placeholder = `Post as ${user}`;
  form.onsubmit = action(async () => {
    feed.prepend(await send({ text: form.text.value, visibility: form.visibility.value }));
    form.text.value = "";
  });
  offerExplanations(user);
  showPeople(user, relate, signal);
}

async function suggestUsers() {
  const { items } = await get("v1/recent-authors", { limit: 12 }).catch(() => ({ items: [] }));
  fill(byId("suggestions"), items.map(({ id }) => element("a", { href: homeLink(id) }, id)));
  fill(byId("known-users"), items.map(({ id }) => element("option", { value: id })));
}

function askForKey(reason) {
  byId("key-reason").textContent = reason;
  if (!byId("key-dialog").open) byId("key-dialog").showModal();
}

// A user's token opens only one home.
function ownerOf(key) {
  try {
    const claims = atob(key.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(claims, (each) => each.charCodeAt(0)))).sub;
  } catch {
    return null;
  }
}

function start() {
  charting.abort();
  charting = new AbortController();
  keepCharting(charting.signal);
  suggestUsers();
  render();
}

byId("pick").onsubmit = action(({ target }) => (location.hash = homeLink(target.user.value.trim())));
byId("compose").text.onkeydown = ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) byId("compose").requestSubmit();
};
byId("open-key").onclick = () => askForKey("");
byId("key-cancel").onclick = () => byId("key-dialog").close();
byId("key-form").onsubmit = action(({ target }) => {
  sessionStorage.key = target.key.value.trim();
  target.reset();
  byId("key-dialog").close();
  const owner = ownerOf(sessionStorage.key);
  if (owner) history.replaceState(null, "", homeLink(owner));
  start();
});
events.addEventListener("unauthorized", ({ detail }) => askForKey(sessionStorage.key ? detail : "This server needs one."));
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  render();
});
offerThemes(byId("theme"));
start();
