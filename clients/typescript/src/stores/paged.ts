import type { Cancellable, Page } from "../types.js";
import type { Change, Hub } from "./hub.js";
import { type Load, Store } from "./store.js";

export const MOST_A_PAGE = 100;

export interface Paging {
  /** How many items `loadMore` adds. The default is 20, and the most is 100. */
  pageSize?: number;
}

export interface ListState<Item> {
  items: Item[];
  hasMore: boolean;
  loadingMore: boolean;
}

export type ReadPage<P> = (query: Cancellable & { limit: number; cursor?: string }) => Promise<P>;

/** The first pages of a route. It keeps its depth when it reads them again. */
export abstract class PagedStore<P extends Page<unknown>, State> extends Store<State> {
  /** The first page, with the items of all and the cursor of the last. */
  protected pages?: P;
  protected readonly pageSize: number;
  private depth: number;

  constructor(
    hub: Hub,
    private readonly readPage: ReadPage<P>,
    { pageSize = 20 }: Paging,
  ) {
    super(hub);
    this.depth = this.pageSize = pageSize;
  }

  /** Calls that are made while it is loading add one page between them. */
  readonly loadMore = (): Promise<void> => this.requestMore();

  protected get paging() {
    return { hasMore: Boolean(this.pages?.next_cursor), loadingMore: this.isLoadingMore };
  }

  /** Is given each answer, to hold its posts. */
  protected take?(page: P, began: number): void;

  protected async load(load: Load, _change: Change): Promise<() => void> {
    const pages = await this.readUntil(load, (items) => this.depth - items.length);
    return () => {
      this.take?.(pages, load.began);
      this.pages = pages;
    };
  }

  protected override async more(load: Load): Promise<() => void> {
    const { pages } = this;
    const page = pages?.next_cursor ? await this.read(load, this.pageSize, pages.next_cursor) : undefined;
    return () => {
      if (!pages || !page) return;
      this.take?.(page, load.began);
      this.pages = joined(pages, page);
      this.depth += this.pageSize;
    };
  }

  protected clear(): void {
    [this.pages, this.depth] = [undefined, this.pageSize];
  }

  /** `lacking` says how many more items to ask for. An empty page ends it, as its cursor may lead to thousands more. */
  protected async readUntil(load: Load, lacking: (items: P["items"]) => number): Promise<P> {
    let page = await this.read(load, lacking([]));
    let pages = page;
    while (page.next_cursor && page.items.length > 0 && lacking(pages.items) > 0) {
      page = await this.read(load, lacking(pages.items), page.next_cursor);
      pages = joined(pages, page);
    }
    return pages;
  }

  private read({ signal }: Load, count: number, cursor?: string): Promise<P> {
    this.requests++;
    return this.readPage({ limit: Math.min(count, MOST_A_PAGE), cursor, signal });
  }
}

/** An item that moves while the pages are read, as a growing notification does, can be on two of them. */
function joined<P extends Page<unknown>>(first: P, next: P): P {
  const idOf = (item: unknown) => (item as { id?: string }).id ?? item;
  const ids = new Set(first.items.map(idOf));
  const added = next.items.filter((item) => !ids.has(idOf(item)));
  return { ...first, items: [...first.items, ...added], next_cursor: next.next_cursor };
}
