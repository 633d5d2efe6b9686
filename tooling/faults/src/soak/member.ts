// What the processes that a soak forks have in common.
import { setTimeout as sleep } from "node:timers/promises";
import { type App, SendUncertainError, StoreError } from "@scallion/sdk";
import { Ledger } from "./ledger.ts";
import { connect, type Servers } from "./workload.ts";

export interface Membership extends Servers {
  readonly name: string;
  readonly ledger: string;
}

export function join<Role>(): { role: Role & Membership; ledger: Ledger; app: App } {
  const role = JSON.parse(process.argv[2] as string) as Role & Membership;
  const ledger = new Ledger(role.ledger);
  const log = (first: object | string, message?: string) => {
    const cause = (first as { err?: Error }).err?.message;
    ledger.write(["log", role.name, JSON.stringify([message ?? first, cause])]);
  };
  process.on("disconnect", () => process.exit(1));
  return { role, ledger, app: connect(role, { debug() {}, info() {}, warn: log, error: log }) };
}

export const isOutage = (error: unknown): boolean => error instanceof StoreError || error instanceof SendUncertainError;

/** Calls until the servers can be reached. */
export async function insist<T>(call: () => Promise<T>): Promise<T> {
  for (; ; await sleep(100)) {
    try {
      return await call();
    } catch (error) {
      if (!isOutage(error)) throw error;
    }
  }
}
