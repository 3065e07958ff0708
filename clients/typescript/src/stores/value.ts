import type { Cancellable } from "../types.js";
import type { Change, Hub } from "./hub.js";
import { type Load, Store } from "./store.js";

export interface ValueSource<Value> {
  read: (options: Cancellable) => Promise<Value>;
  /** Lays the user's actions over it. */
  view: (value: Value) => Value;
  dependsOn?: Change["kind"][];
}

/** One object, such as a profile. */
export class ValueStore<Value> extends Store<{ value: Value | undefined }> {
  private value?: Value;

  constructor(
    hub: Hub,
    private readonly source: ValueSource<Value>,
  ) {
    super(hub);
  }

  protected state() {
    return { value: this.value === undefined ? undefined : this.source.view(this.value) };
  }

  protected dependsOn({ kind }: Change): boolean {
    return kind === "anything" || (this.source.dependsOn ?? []).includes(kind);
  }

  protected async load({ signal }: Load) {
    const value = await this.source.read({ signal });
    return () => (this.value = value);
  }

  protected clear(): void {
    this.value = undefined;
  }
}
