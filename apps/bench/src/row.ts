import type { Workload } from "./contestant.ts";
import type { Trial } from "./referee.ts";

export interface Entrant {
  readonly name: string;
  readonly module: URL;
  /** Enough items for about a second or more. */
  readonly count: number;
  /** For a peer that is only a yardstick, and would take long to fill. */
  readonly longestBacklog?: number;
}

export interface Row extends Workload {
  readonly name: string;
  readonly unit: "/s" | " ms";
  readonly trial: Trial;
  /** Scallion first. */
  readonly entrants: readonly Entrant[];
  /** Whether CPU and memory are reported too. */
  readonly costs?: boolean;
  /** Whether some contestant waits for each round trip, and so may do better on one core. */
  readonly serial?: boolean;
}

export const own = (engine: string, count: number): Entrant => ({
  name: "Scallion",
  module: new URL(`./scallion/${engine}.js`, import.meta.url),
  count,
});

export const peer = (name: string, count: number): Entrant => ({
  name,
  module: new URL(`../peers/${name.toLowerCase()}.js`, import.meta.url),
  count,
});

const rowIn =
  (unit: Row["unit"]) =>
  (name: string, trial: Trial, workload: Workload & Pick<Row, "costs" | "serial">, entrants: Entrant[]): Row => ({
    name,
    unit,
    trial,
    ...workload,
    entrants,
  });

export const rate = rowIn("/s");
export const time = rowIn(" ms");
export const shown = (amount: number): string => amount.toLocaleString("en");
