const SILENT_MS = 65_000; // over two heartbeats, at their slowest

export const events = new EventTarget();

export function path(...parts) {
  // A browser would resolve these, and call another route.
  if (parts.some((part) => part === "." || part === "..")) throw new Error("An id cannot be “.” or “..”.");
  return `v1/${parts.map(encodeURIComponent).join("/")}`;
}

async function send(method, url, { query = {}, body, headers = {}, signal } = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  if (sessionStorage.key) headers.Authorization = `Bearer ${sessionStorage.key}`;
  const response = await fetch(`${url}?${search}`, { method, headers, signal, body: JSON.stringify(body) }).catch(() => {
    throw new Error("Feedloom does not answer. Is it running?");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (response.status === 401) events.dispatchEvent(new CustomEvent("unauthorized", { detail: problem.detail }));
  throw Object.assign(new Error(problem.detail), { status: response.status });
}

export async function call(method, url, options) {
  const response = await send(method, url, options);
  return response.status === 204 ? null : response.json();
}

export const get = (url, query, signal) => call("GET", url, { query, signal });

// Sending the same draft again after a failure cannot post it twice.
export function postingOnce(user) {
  let last = {};
  return async (body) => {
    const draft = JSON.stringify(body);
    if (last.draft !== draft) last = { draft, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    const post = await call("POST", path("users", user, "posts"), { body, headers: { "Idempotency-Key": last.key } });
    last = {};
    return post;
  };
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// EventSource cannot send a header, and a server key does not belong in a URL.
export async function* streamOf(user, poll, signal) {
  const silence = new AbortController();
  let timer = setTimeout(() => silence.abort(), SILENT_MS);
  const options = { query: { poll }, signal: AbortSignal.any([signal, silence.signal]) };
  try {
    const response = await send("GET", path("users", user, "home", "stream"), options);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let unread = "", chunk; !(chunk = await reader.read()).done; ) {
      clearTimeout(timer);
      timer = setTimeout(() => silence.abort(), SILENT_MS);
      const frames = (unread + chunk.value).split("\n\n");
      unread = frames.pop();
      for (const frame of frames) {
        yield Object.fromEntries(frame.split("\n").map((line) => line.match(/^([^:]*): ?(.*)$/s).slice(1)));
      }
    }
  } finally {
    clearTimeout(timer);
    silence.abort();
  }
}
