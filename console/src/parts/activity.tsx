import { Forbidden, type Status, Unauthorized } from "feedloom";
import { useEffect, useState } from "react";

import { messageOf, useSite } from "../site";

const SAMPLES = 60;
const SAMPLE_MS = 2_000;
const REFUSED = "The chart needs a server or monitoring key.";

type Sample = Status & { at: number };

function useSamples() {
  const { client, isOperator } = useSite();
  const [samples, setSamples] = useState<Sample[]>([]);
  const [failure, setFailure] = useState<string>();
  useEffect(() => {
    const leaving = new AbortController();
    let timer: number;
    async function sample() {
      try {
        const status = { ...(await client.status({ signal: leaving.signal })), at: performance.now() };
        setSamples((old) => [...old.filter(({ at }) => status.at - at < SAMPLES * SAMPLE_MS), status].slice(-SAMPLES));
        setFailure(undefined);
      } catch (error) {
        if (leaving.signal.aborted) return;
        if (error instanceof Unauthorized || error instanceof Forbidden) return setFailure(REFUSED);
        setFailure(messageOf(error));
      }
      later();
    }
    const later = () => (timer = setTimeout(() => void (document.hidden ? later() : sample()), SAMPLE_MS));
    if (isOperator) void sample();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [client, isOperator]);
  return { samples, failure: isOperator ? failure : REFUSED };
}

export function Activity({ detailed = false }) {
  const { samples, failure } = useSamples();
  const status = samples.at(-1);
  const rates = samples.slice(1).map(({ deliveries, at }, index) => {
    const before = samples[index] as Sample;
    return (1000 * Math.max(0, deliveries - before.deliveries)) / (at - before.at);
  });
  return (
    <section className="card stack">
      <h2>Last two minutes</h2>
      {failure || !status ? (
        <p className="muted">{failure ?? "Loading…"}</p>
      ) : (
        <>
          <Chart title="Deliveries" unit="a second" values={rates} tone="good" />
          <Chart title="Lag" unit="events" values={samples.map(({ lag }) => lag)} tone="other" />
          <p className="muted">
            In {status.mode} mode. Authors with {status.celebrity_threshold.toLocaleString()} followers or more are
            pulled.
          </p>
          {detailed && <Figures status={status} />}
        </>
      )}
    </section>
  );
}

function Figures({ status }: { status: Status }) {
  const figures = {
    Version: status.version,
    Cache: status.cache,
    "Open streams": status.streams,
    "Dead letters": status.dead_letters,
    "Webhooks waiting": status.webhooks_waiting,
    "Expired unread": status.expired_unread,
  };
  return (
    <dl className="figures">
      {Object.entries(figures).map(([name, value]) => (
        <div key={name}>
          <dt className="muted">{name}</dt>
          <dd>{value.toLocaleString()}</dd>
        </div>
      ))}
    </dl>
  );
}

function Chart({ title, unit, values, tone }: { title: string; unit: string; values: number[]; tone: string }) {
  const [peak, first] = [Math.max(0, ...values), SAMPLES - values.length];
  const points = values.map((value, index) => `${first + index},${98 - (94 * value) / Math.max(1, peak)}`).join(" ");
  const figure = (value = 0) => value.toLocaleString([], { maximumFractionDigits: 1 });
  return (
    <figure className={tone}>
      <figcaption className="row">
        {title}
        <span className="muted">
          <b>{figure(values.at(-1))}</b> {unit}, peak {figure(peak)}
        </span>
      </figcaption>
      <svg viewBox={`0 0 ${SAMPLES - 1} 100`} preserveAspectRatio="none" aria-hidden>
        <polygon points={`${first},100 ${points} ${SAMPLES - 1},100`} />
        <polyline points={points} />
      </svg>
    </figure>
  );
}
