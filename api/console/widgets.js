import { byId, element } from "./dom.js";

let toastTimer;

export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), 6000);
}

// A listener that ignores a second press while the first is under way, and reports a failure.
export function action(work) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    const button = event.submitter ?? event.currentTarget;
    button.ariaBusy = busy = true;
    try {
      await work(event);
    } catch (error) {
      toast(error.message);
    } finally {
      button.ariaBusy = busy = false;
    }
  };
}

export const quietButton = (label, work, attributes = {}) =>
  element("button", { type: "button", class: "quiet", click: action(work), ...attributes }, label);

export const homeLink = (user, order) => `#${new URLSearchParams(order === "ranked" ? { user, order } : { user })}`;

export const userLink = (user) =>
  element("a", { class: "name", href: homeLink(user.id), title: `View as ${user.id}` }, element("bdi", {}, user.name || user.id));

// Initials, since the page loads nothing from other hosts.
export function avatar(user) {
  const node = element("span", { class: "avatar", "aria-hidden": true }, [...(user.name || user.id)][0].toUpperCase());
  node.style.setProperty("--hue", [...user.id].reduce((hue, each) => (hue * 31 + each.codePointAt(0) * 47) % 360, 0));
  return node;
}

export const failure = (error, retry) => [
  element("p", { class: "error", role: "alert" }, error.message),
  element("button", { click: retry }, "Try again"),
];
