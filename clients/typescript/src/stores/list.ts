import type { Page } from "../types.js";
import type { Change, Hub } from "./hub.js";
import { type ListState, PagedStore, type Paging, type ReadPage } from "./paged.js";

export interface ListSource<Item> {
  read: ReadPage<Page<Item>>;
  /** Lays the user's actions over the items. */
  view?: (items: Item[]) => Item[];
  dependsOn?: Change["kind"][];
}

/** People, tags, groups or lists. */
export class ListStore<Item> extends PagedStore<Page<Item>, ListState<Item>> {
  constructor(
    hub: Hub,
    private readonly source: ListSource<Item>,
    paging: Paging = {},
  ) {
    super(hub, source.read, paging);
  }

  protected state() {
    const items = this.pages?.items ?? [];
    return { items: this.source.view?.(items) ?? items, ...this.paging };
  }

  protected dependsOn({ kind }: Change): boolean {
    return kind === "anything" || (this.source.dependsOn ?? []).includes(kind);
  }
}
