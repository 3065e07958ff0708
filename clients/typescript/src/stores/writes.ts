import { isTemporary } from "../errors.js";
import type { Change, Hub } from "./hub.js";
import type { Overlay } from "./overlays.js";

export interface Write<Answer> {
  /** Writes about one subject are sent one at a time, in order. */
  subject: string;
  /** It undoes or repeats any earlier write about its subject, so one of those that still waits is never sent. */
  isSwitch?: boolean;
  shows: Overlay[];
  send: () => Promise<Answer>;
  /** What it may change. */
  change: Change;
  /** The post that it changes, which is read again even if no page is. */
  post?: string;
  /** Is called when the stores no longer need to be told what the write does, whatever became of it. */
  onEnd?: () => void;
}

interface Pending {
  write: Write<unknown>;
  sent: Promise<unknown>;
}

/** Shows each write at once, and until the stores have read its result back. */
export class Writes {
  private readonly pending = new Map<string, Pending[]>();

  constructor(private readonly hub: Hub) {}

  /** Resolves once the server has accepted it, or to nothing if a later switch replaced it. */
  run<Answer>(write: Write<Answer>): Promise<Answer | undefined> {
    const earlier = this.pending.get(write.subject) ?? [];
    const answer = this.sendAfter(earlier, write);
    this.pending.set(write.subject, [...earlier, { write, sent: answer.catch(() => undefined) }]);
    this.hub.overlays.add(write.shows);
    this.hub.publish();
    return answer;
  }

  private async sendAfter<Answer>(earlier: Pending[], write: Write<Answer>): Promise<Answer | undefined> {
    await Promise.all(earlier.map(({ sent }) => sent));
    const queue = this.pending.get(write.subject) ?? [];
    if (write.isSwitch && queue.at(-1)?.write !== write) {
      this.end([write]);
      return undefined;
    }
    try {
      const answer = await write.send();
      // Earlier ones end with it, or they would show again.
      void this.readBack(write).then(() => {
        this.end([...earlier.map((each) => each.write), write]);
      });
      this.hub.publish();
      return answer;
    } catch (error) {
      this.end([write]);
      // After an outage it may have happened all the same, and a refusal shows that the stores are out of date.
      void this.readBack(isTemporary(error) ? write : { ...write, change: { kind: "anything" } });
      throw error;
    }
  }

  private async readBack({ change, post }: Write<unknown>): Promise<void> {
    await this.hub.settle(change);
    if (post) await this.hub.reread(post);
  }

  private end(writes: Write<unknown>[]): void {
    for (const write of writes) {
      const others = this.pending.get(write.subject)?.filter((each) => each.write !== write) ?? [];
      if (others.length > 0) this.pending.set(write.subject, others);
      else this.pending.delete(write.subject);
      this.hub.overlays.remove(write.shows);
      write.onEnd?.();
    }
    this.hub.publish();
  }
}
