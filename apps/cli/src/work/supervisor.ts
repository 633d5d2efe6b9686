import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { within } from "@scallion/runtime";
import { EXIT, ExitError } from "../exits.ts";
import type { Answers, Orders, ToSupervisor, ToWorker } from "./messages.ts";

export type ProcessEvent = { slot: number; pid: number | undefined } & (
  | { event: "ready" | "drained" }
  | { event: "stopped"; abandoned: readonly string[] }
  | { event: "died"; cause: string; restartIn: number }
);

export interface Surroundings {
  readonly env: NodeJS.ProcessEnv;
  /** Where the app's own output goes. */
  readonly stdout: NodeJS.WriteStream;
  onEvent(event: ProcessEvent): void;
}

const RESTART = { soonest: 100, latest: 10_000 };
/** What a process gets, past the timeout, to hand back its work and to end. */
const KILL_MARGIN = 5000;
const ANSWER_TIME = 3000;

/** Keeps a worker process running in each of its slots. */
export class Supervisor {
  readonly slots: number;
  restarts = 0;
  readonly #orders: Orders;
  readonly #surroundings: Surroundings;
  readonly #children = new Map<number, { child: ChildProcess; ready: boolean }>();
  readonly #stopping = new AbortController();
  readonly #questions = new Map<number, (answer: unknown) => void>();
  #asked = 0;
  #failure: ExitError | undefined;

  constructor(orders: Orders, slots: number, surroundings: Surroundings) {
    this.slots = slots;
    this.#orders = orders;
    this.#surroundings = surroundings;
  }

  get stopping(): boolean {
    return this.#stopping.signal.aborted;
  }

  /** The slots whose process is working. */
  get ready(): number[] {
    return [...this.#children].filter(([, { ready }]) => ready).map(([slot]) => slot);
  }

  /** Resolves once every process has drained or stopped. It throws if one could not start, or did not stop well. */
  async run(): Promise<void> {
    await Promise.all(Array.from({ length: this.slots }, (_, at) => this.#keep(at + 1)));
    if (this.#failure) throw this.#failure;
  }

  /** Lets running work finish. */
  stop(): void {
    this.#stopping.abort();
    for (const { child } of this.#children.values()) send(child, { type: "stop" });
    setTimeout(() => this.kill(), this.#orders.timeout + KILL_MARGIN).unref();
  }

  kill(): void {
    for (const { child } of this.#children.values()) child.kill("SIGKILL");
  }

  /** Undefined if the process is too busy to answer. */
  async ask<Topic extends keyof Answers>(slot: number, topic: Topic): Promise<Answers[Topic] | undefined> {
    const number = ++this.#asked;
    const answer = new Promise((resolve) => this.#questions.set(number, resolve));
    send(this.#children.get(slot)?.child, { type: "ask", number, topic });
    return within(ANSWER_TIME, answer, () => undefined).finally(() => this.#questions.delete(number)) as never;
  }

  async #keep(slot: number): Promise<void> {
    const { onEvent } = this.#surroundings;
    for (let [wait, isFirst] = [0, true]; !this.stopping; isFirst = false) {
      const began = performance.now();
      const { pid, last, cause } = await this.#live(slot);
      if (last?.type === "drained") return onEvent({ event: "drained", slot, pid });
      if (last?.type === "stopped") onEvent({ event: "stopped", slot, pid, abandoned: last.abandoned });
      if (this.stopping) {
        if (last?.type === "stopped" ? last.abandoned.length > 0 : last !== undefined)
          this.#failure ??= new ExitError("Not all work had finished. What had not will run again", EXIT.problem);
        return;
      }
      // A mistake in the module or its settings would only be made again. Later, a server may be away for a while.
      if (last?.type === "failed" ? isFirst || this.#orders.drain : isFirst && !last) {
        this.#failure ??= new ExitError(cause, last?.type === "failed" ? last.exitCode : EXIT.problem);
        return this.stop();
      }
      wait =
        performance.now() - began > RESTART.latest
          ? RESTART.soonest
          : Math.min(RESTART.latest, 2 * wait || RESTART.soonest);
      this.restarts++;
      onEvent({ event: "died", slot, pid, cause, restartIn: wait });
      await sleep(wait, 0, { signal: this.#stopping.signal }).catch(() => {});
    }
  }

  /** One process, from its start to its end. `last` is the last that it said of itself. */
  async #live(slot: number): Promise<{ pid: number | undefined; last: ToSupervisor | undefined; cause: string }> {
    const { env, stdout, onEvent } = this.#surroundings;
    const child = fork(new URL("./worker.js", import.meta.url), [JSON.stringify(this.#orders), String(slot)], {
      env,
      stdio: ["ignore", stdout, "inherit", "ipc"],
    });
    const { pid } = child;
    let last = undefined as ToSupervisor | undefined;
    this.#children.set(slot, { child, ready: false });
    child.on("message", (message: ToSupervisor) => {
      if (message?.type === "answer") return this.#questions.get(message.number)?.(message.answer);
      // The app may send messages of its own, as to a process manager.
      if (!SAID.includes(message?.type)) return;
      last = message;
      // It was not listening yet when the others were told.
      if (this.stopping) send(child, { type: "stop" });
      if (message.type !== "ready") return;
      this.#children.set(slot, { child, ready: true });
      onEvent({ event: "ready", slot, pid });
    });
    const [code, signal] = await once(child, "close");
    this.#children.delete(slot);
    const cause = last?.type === "failed" ? last.message : `The process ended with ${signal ?? `exit code ${code}`}`;
    return { pid, last, cause };
  }
}

const SAID = ["loaded", "ready", "drained", "stopped", "failed"];

/** One that has just ended cannot be told, and need not be. */
function send(child: ChildProcess | undefined, message: ToWorker): void {
  child?.send(message, () => {});
}
