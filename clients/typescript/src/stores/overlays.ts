import type { Group, Listed, Notification, Post, Profile } from "../types.js";

interface Targets {
  /** Null stands for a deleted one. */
  post: Post | null;
  profile: Profile;
  group: Group;
  /** Of ids, by the list's own name. */
  list: Listed[];
  notification: Notification;
  unread: number;
}

/** How one thing looks once an action has been done. */
export type Overlay = {
  [Kind in keyof Targets]: { kind: Kind; id?: string; apply: (value: Targets[Kind]) => Targets[Kind] };
}[keyof Targets];

/** The actions that the stores' data does not show yet. That data is never changed, so removing one rolls it back. */
export class Overlays {
  private readonly all = new Set<Overlay>();

  add(overlays: Overlay[]): void {
    for (const overlay of overlays) this.all.add(overlay);
  }

  remove(overlays: Overlay[]): void {
    for (const overlay of overlays) this.all.delete(overlay);
  }

  apply<Kind extends keyof Targets>(kind: Kind, id: string | undefined, value: Targets[Kind]): Targets[Kind] {
    for (const overlay of this.all) {
      if (overlay.kind === kind && (overlay.id ?? id) === id) value = overlay.apply(value as never) as Targets[Kind];
    }
    return value;
  }
}
