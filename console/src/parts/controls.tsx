/** Small parts that know nothing of posts. */

import type { ListState, LoadState } from "feedloom";
import { type FormEvent, type ReactNode, useEffect, useId, useLayoutEffect, useRef } from "react";

import { addressOf, type Place, usePlace } from "../place";

export const counted = (count: number, one: string, many = `${one}s`) =>
  `${count.toLocaleString()} ${count === 1 ? one : many}`;

/** Gives the handler the text of each named field. */
export const submitting =
  (handle: (field: (name: string) => string, form: HTMLFormElement) => void) => (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    const data = new FormData(event.currentTarget);
    handle((name) => (data.get(name) as string | null) ?? "", event.currentTarget);
  };

/** Each view has one. It takes the focus, so that a keyboard and a screen reader begin at the new view. */
export function Heading({ title, children }: { title: string; children?: ReactNode }) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${title} · Feedloom`;
  }, [title]);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    heading.current?.focus({ preventScroll: true });
  }, []);
  return (
    <div className="row heading">
      <h1 ref={heading} tabIndex={-1}>
        <bdi>{title}</bdi>
      </h1>
      {children}
    </div>
  );
}

/** Links that differ in one field of the address. The first of `names` is the one without it. */
export function Tabs({ field, names }: { field: keyof Place; names: Record<string, string> }) {
  const place = usePlace();
  return (
    <nav className="tabs" aria-label="Tabs">
      {Object.entries(names).map(([value, name]) => (
        <a
          key={value}
          href={addressOf({ ...place, [field]: value })}
          aria-current={(place[field] ?? "") === value ? "page" : undefined}
        >
          {name}
        </a>
      ))}
    </nav>
  );
}

export function IdForm({
  label,
  hint,
  verb,
  onId,
}: {
  label: string;
  hint?: string;
  verb: string;
  onId: (id: string) => void;
}) {
  const submit = submitting((field, form) => {
    onId(field("id").trim());
    form.reset();
  });
  return (
    <form className="row id-form" onSubmit={submit}>
      <input
        name="id"
        aria-label={label}
        placeholder={hint ?? label}
        required
        pattern=".*\S.*"
        autoComplete="off"
        autoCapitalize="off"
        spellCheck={false}
      />
      <button>{verb}</button>
    </form>
  );
}

export function Dialog({ title, onClose, children }: { title: string; onClose: () => void; children: ReactNode }) {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    return () => opener?.focus({ preventScroll: true });
  }, [dialog]);
  return (
    <dialog ref={dialog} className="card stack" aria-labelledby={id} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}

export function Loading({ of }: { of: LoadState & { reload: () => Promise<void> } }) {
  if (!of.error) return of.loading && <p className="state">Loading…</p>;
  return (
    <div className="state">
      <p className="error" role="alert">
        {of.error.message}
      </p>
      <button onClick={() => void of.reload()}>Try again</button>
    </div>
  );
}

type Growing = ListState<unknown> & LoadState & Record<"loadMore" | "reload", () => Promise<void>>;

/** What stands below a list. It loads more when it comes into view. */
export function ListEnd({ of, empty }: { of: Growing; empty: string }) {
  const button = useRef<HTMLButtonElement>(null);
  const { loadMore, loadingMore, hasMore, error } = of;
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => entries.at(-1)?.isIntersecting && void loadMore(), {
      rootMargin: "300px",
    });
    if (button.current && !loadingMore) observer.observe(button.current);
    return () => observer.disconnect();
  }, [loadMore, loadingMore, hasMore, error]);
  if (of.loading || error) return <Loading of={of} />;
  if (!hasMore) return of.items.length === 0 && <p className="state">{empty}</p>;
  return (
    <div className="state">
      <button ref={button} aria-busy={loadingMore} onClick={() => void loadMore()}>
        Show more
      </button>
    </div>
  );
}
