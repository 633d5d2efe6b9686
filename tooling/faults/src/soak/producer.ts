// A soak's producer process. It sends its part of each line at an even pace, and notes how each send ended.
import { setTimeout as sleep } from "node:timers/promises";
import { NotFoundError, StoreError } from "@scallion/sdk";
import type { Entry } from "./ledger.ts";
import { insist, isOutage, join } from "./member.ts";
import {
  type EngineName,
  fateOf,
  isDelayed,
  KEYS,
  keyOf,
  LINES,
  lineOf,
  plotOf,
  stream,
  task,
  workflow,
} from "./workload.ts";

export interface Production {
  /** It sends the numbers that leave this remainder, and so has keys of its own. */
  readonly place: number;
  readonly producers: number;
  readonly amounts: Readonly<Record<EngineName, number>>;
  readonly seconds: number;
}

const MOST_AT_ONCE = 1000;
const { role, ledger, app } = join<Production>();

function senderOf(name: string): (n: number, options: object) => Promise<unknown> {
  const [asTask, asStream, asWorkflow] = [task(name), stream(name), workflow(name)];
  const senders = {
    jobs: (n: number, options: object) => app.enqueue(asTask, n, options),
    messages: (n: number, options: object) => app.publish(asStream, n, options),
    runs: (n: number, options: object) => app.start(asWorkflow, n, options),
  };
  return senders[lineOf(name).engine];
}

/** Gives a run what it waits for. One that crashes have ended needs nothing. */
async function answer(n: number): Promise<void> {
  const run = app.workflows.run(`saga:${n}`, workflow("saga"));
  if (plotOf(n) === "cancel") await insist(() => run.cancel());
  if (plotOf(n) !== "signal") return;
  await insist(() => run.signal("go", null, { id: "go" })).catch((error) => {
    if (!(error instanceof NotFoundError)) throw error;
  });
}

async function produce(name: string): Promise<void> {
  const { engine, share, perKey, ordered } = lineOf(name);
  const quota = Math.ceil((role.amounts[engine] * share) / role.producers);
  const send = senderOf(name);

  /** Keyed work and runs are sent under an id until that succeeds. The rest is sent once, and given up if it fails. */
  async function sendOne(n: number): Promise<Entry> {
    const [item, fate] = [`${name}:${n}`, fateOf(name, n)];
    if (perKey || engine === "runs") {
      await insist(() => send(n, { id: item, ...(perKey && { key: keyOf(n) }) }));
      return ["sent", item, fate];
    }
    return send(n, isDelayed(n) ? { delay: 500 } : {}).then(
      () => ["sent", item, fate],
      (error) =>
        isOutage(error) ? [error instanceof StoreError ? "refused" : "unsure", item, fate] : Promise.reject(error),
    );
  }

  // One of each ordered key at a time, so that the order of the numbers is the order of the sends.
  const most = ordered ? KEYS / role.producers : MOST_AT_ONCE;
  const answers: Promise<unknown>[] = [];
  for (let sent = 0, next = 0, began = performance.now(); sent < quota; ) {
    const due = Math.min(quota, Math.floor((quota * (performance.now() - began)) / (role.seconds * 1000))) - sent;
    const numbers = Array.from({ length: Math.min(due, most) }, () => next++ * role.producers + role.place);
    const entries = await Promise.all(numbers.map(sendOne));
    ledger.write(...entries);
    const acknowledged = entries.filter(([event]) => event === "sent").length;
    sent += acknowledged;
    // After a while, so that some meet a run that has not begun, some a step and some the wait.
    if (name === "saga") answers.push(Promise.all(numbers.map((n) => sleep(n % 200).then(() => answer(n)))));
    if (acknowledged < most) await sleep(50);
  }
  await Promise.all(answers);
}

await Promise.all(Object.keys(LINES).map(produce));
await app.close();
process.exit(0);
