import { setTimeout as pause } from "node:timers/promises";

import { applied } from "./support.js";

export type Fate = "fine" | "slow there" | "slow back" | "lost there" | "lost back" | "503" | "late";

/** Delays, reorders and loses requests by a script, and cuts streams. */
export class BadNetwork {
  readonly met = new Set<Fate>();
  isHealed = false;
  private underWay = 0;
  private lastEnd = 0;
  private turn = 0;
  private readonly streams = new Set<AbortController>();

  /** With `waitsForWorker`, a write is answered only once it is counted, however busy the machine is. */
  constructor(
    private readonly script: { fate: Fate; milliseconds: number }[],
    private readonly waitsForWorker: boolean,
  ) {}

  readonly fetch = async (url: string, init: RequestInit): Promise<Response> => {
    if (!url.includes("/home/stream")) return this.counted(this.carry(url, init));
    const cut = new AbortController();
    this.streams.add(cut);
    init.signal?.addEventListener("abort", () => cut.abort());
    return this.carry(url, { ...init, signal: cut.signal });
  };

  cutStreams(): void {
    for (const stream of this.streams) stream.abort();
    this.streams.clear();
  }

  get idleMs(): number {
    return this.underWay > 0 ? 0 : Date.now() - this.lastEnd;
  }

  private async counted<T>(request: Promise<T>): Promise<T> {
    this.underWay++;
    try {
      return await request;
    } finally {
      [this.underWay, this.lastEnd] = [this.underWay - 1, Date.now()];
    }
  }

  private async carry(url: string, init: RequestInit): Promise<Response> {
    const { fate, milliseconds } = this.script[this.turn++ % this.script.length]!;
    const is = (one: Fate) => !this.isHealed && fate === one && Boolean(this.met.add(fate));
    if (is("503")) return new Response("{}", { status: 503 });
    if (is("lost there")) throw new TypeError(fate);
    if (is("late")) {
      // The client has given up on it, and may have undone it since.
      if (init.method !== "GET")
        void this.counted(pause(3 * milliseconds).then(() => fetch(url, { ...init, signal: null })));
      throw new TypeError(fate);
    }
    if (is("slow there")) await pause(milliseconds);
    const response = await fetch(url, init);
    if (this.waitsForWorker && init.method !== "GET") await applied();
    if (is("slow back")) await pause(milliseconds);
    if (is("lost back")) throw new TypeError(fate);
    return response;
  }
}
