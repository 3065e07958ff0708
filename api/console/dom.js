// Strings only ever become text nodes and attribute values, so users' text cannot become markup.

const SVG_TAGS = new Set(["svg", "polyline", "polygon"]);

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter(Boolean));
  return node;
}

export function offerThemes(button) {
  const root = document.documentElement;
  if (localStorage.theme) root.dataset.theme = localStorage.theme;
  const other = () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    return dark ? "Light" : "Dark";
  };
  button.textContent = other();
  button.onclick = () => {
    localStorage.theme = root.dataset.theme = other().toLowerCase();
    button.textContent = other();
  };
}
