// What a soak sends. Each item's input is a number, which alone decides its key and its fate.
import { type App, createApp, defineStream, defineTask, defineWorkflow, type Logger } from "@scallion/sdk";
import { z } from "zod";

export type EngineName = "jobs" | "messages" | "runs";

export interface Line {
  readonly engine: EngineName;
  /** Its part of what producers send to that engine. */
  readonly share: number;
  readonly perKey?: number;
  readonly ordered?: true;
}

export const LINES = {
  job: { engine: "jobs", share: 0.8 },
  "limited-job": { engine: "jobs", share: 0.1, perKey: 2 },
  "ordered-job": { engine: "jobs", share: 0.1, perKey: 1, ordered: true },
  "called-job": { engine: "jobs", share: 0 },
  message: { engine: "messages", share: 0.8 },
  "limited-message": { engine: "messages", share: 0.1, perKey: 2 },
  "ordered-message": { engine: "messages", share: 0.1, perKey: 1, ordered: true },
  saga: { engine: "runs", share: 0.9 },
  "ordered-run": { engine: "runs", share: 0.1, perKey: 1, ordered: true },
  child: { engine: "runs", share: 0 },
} satisfies Record<string, Line>;

export const lineOf = (name: string): Line => LINES[name as keyof typeof LINES];

export const KEYS = 60;
export const keyOf = (n: number): string => `key ${n % KEYS}`;

const schemas = { input: z.number(), output: z.string() };
export const task = (name: string) => defineTask(name, schemas);
export const workflow = (name: string) => defineWorkflow(name, { ...schemas, signals: { go: z.null() } });
export const stream = (name: string) => defineStream(name, { body: z.number(), partitions: 3 });
/** Has what the handler of "ordered-message" returns: its number and its attempt. */
export const Receipts = defineStream("receipts", { body: z.tuple([z.number(), z.string()]) });

const PLOTS = ["child", "call", "failure", "sleep", "signal", "cancel"] as const;

/** What a saga does once it has charged. */
export const plotOf = (n: number): (typeof PLOTS)[number] | undefined => PLOTS[n % 13];
export const failsOnce = (n: number): boolean => n % 101 === 1;
export const isSlow = (n: number): boolean => n % 211 === 2;
export const isDelayed = (n: number): boolean => n % 307 === 3;

export function fateOf(name: string, n: number): "completed" | "failed" | "cancelled" {
  if (name !== "saga") return lineOf(name).share > 0 && n % 1009 === 4 ? "failed" : "completed";
  if (plotOf(n) === "cancel") return "cancelled";
  return plotOf(n) === "failure" ? "failed" : "completed";
}

export interface Servers {
  readonly redis: string;
  readonly postgres: string;
}

/** The defaults, but that results stay for the audit and that streams are trimmed as the soak goes. */
export function connect({ redis, postgres }: Servers, logger: Logger): App {
  return createApp({ redis, postgres, logger, queue: { retention: "1d" }, broker: { retention: "10s" } });
}
