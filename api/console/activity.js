import { get, pause } from "./api.js";
import { byId, element, fill } from "./dom.js";

const SAMPLES = 60;
const SAMPLE_MS = 2000;

function chart(title, unit, values, tone) {
  const top = Math.max(1, ...values);
  const first = SAMPLES - values.length;
  const points = values.map((value, index) => `${first + index},${(98 - (94 * value) / top).toFixed(1)}`).join(" ");
  const figure = (value) => (value ?? 0).toLocaleString([], { maximumFractionDigits: 1 });
  const caption = element("span", {}, element("b", {}, figure(values.at(-1))), ` ${unit}, peak ${figure(Math.max(0, ...values))}`);
  return element(
    "figure",
    { class: tone },
    element("figcaption", { class: "row" }, title, caption),
    element(
      "svg",
      { viewBox: `0 0 ${SAMPLES - 1} 100`, preserveAspectRatio: "none", "aria-hidden": true },
      element("polygon", { points: `${first},100 ${points} ${SAMPLES - 1},100` }),
      element("polyline", { points }),
    ),
  );
}

export async function keepCharting(signal) {
  const panel = fill(byId("activity"), element("p", { class: "muted" }, "Loading…"));
  for (let samples = []; !signal.aborted; await pause(SAMPLE_MS)) {
    if (document.hidden && samples.length > 0) continue;
    try {
      const status = await get("v1/status", {}, signal);
      const now = performance.now();
      samples = [...samples.filter(({ at }) => now - at < SAMPLES * SAMPLE_MS), { ...status, at: now }].slice(-SAMPLES);
      const rates = samples.slice(1).map(({ deliveries, at }, before) => {
        return (1000 * Math.max(0, deliveries - samples[before].deliveries)) / (at - samples[before].at);
      });
      const threshold = status.celebrity_threshold.toLocaleString();
      fill(
        panel,
        chart("Deliveries", "a second", rates, "good"),
        chart("Lag", "events", samples.map(({ lag }) => lag), "other"),
        element("p", { class: "muted" }, `In ${status.mode} mode. Authors with ${threshold} followers or more are pulled.`),
      );
    } catch (error) {
      if (signal.aborted) return;
      const refused = error.status === 401 || error.status === 403;
      fill(panel, element("p", { class: "muted" }, refused ? "The chart needs a server or monitoring key." : error.message));
      if (refused) return;
    }
  }
}
