// The operations that wait for a time, an event, a signal or another run.
import { PermanentError, type Schema } from "@scallion/kernel";
import { isThenable, validate } from "@scallion/kernel/engine";
import { checkContract, checkName, duration, moment, parseOptions, storable } from "@scallion/runtime";
import { z } from "zod";
import type { WorkflowEvent } from "../contract.ts";
import { schemaOfSignal } from "../signals.ts";
import type { Branch, OperationKind } from "../store.ts";
import { match, tagsOf } from "../tags.ts";
import { never, type Pass } from "./pass.ts";

/** A branch, and the schema that what it brings must fit. */
interface Choice {
  readonly branch: Branch;
  readonly schema?: Schema | undefined;
}

const timeoutOption = z.strictObject({ timeout: duration.optional() });
const eventMatch = z.strictObject({ match: match.optional(), since: z.enum(["start", "wait"]).default("start") });
const waitOptions = eventMatch.extend(timeoutOption.shape);
const alternatives = z
  .record(
    storable,
    z.union(
      [
        eventMatch.extend({ event: z.custom<WorkflowEvent>() }),
        z.strictObject({ signal: z.string() }),
        z.strictObject({ run: z.unknown() }),
        z.strictObject({ after: duration }),
        z.strictObject({ at: moment }),
      ],
      "expected one of { event, match }, { signal }, { run }, { after } and { at }",
    ),
  )
  .refine((all) => Object.keys(all).length > 0, "expected something to wait for");

function eventChoice(pass: Pass, event: WorkflowEvent, { match, since }: z.output<typeof eventMatch>): Choice {
  checkContract(event, "event", "defineEvent");
  const label = { event: event.name, match: pass.toolkit.serializer.encode(match, `the match for "${event.name}"`) };
  return { branch: { ...label, tags: tagsOf(event.name, match), since }, schema: event.payload };
}

function signalChoice(pass: Pass, signal: string): Choice {
  return { branch: { signal }, schema: schemaOfSignal(pass.host.workflow, signal) };
}

function runChoice(pass: Pass, run: unknown): Choice {
  const id: unknown = typeof run === "string" ? run : Object(run).id;
  checkName("An id", id, pass.toolkit.limits.name);
  return { branch: { run: id } };
}

/** Waits for the first of `choices`. One that is alone goes by "". */
async function firstOf(
  pass: Pass,
  name: string,
  kind: OperationKind,
  choices: ReadonlyMap<string, Choice>,
  timeout?: number,
): Promise<{ winner: string; value: unknown }> {
  if (!pass.admit(name, kind)) return never();
  const branches = [...choices].map(([key, { branch }]) => ({ delay: timeout, ...branch, branch: key }));
  const entry = await pass.wait({ name, kind, attempt: 1, branches });
  const winner = kind === "any" ? (entry.branch as string) : "";
  const value = validate(choices.get(winner)?.schema, pass.unpack(entry), `payload for "${name}"`);
  return { winner, value: isThenable(value) ? await pass.journal.alone(value) : value };
}

async function only(pass: Pass, name: string, kind: OperationKind, choice: Choice, timeout?: number): Promise<unknown> {
  return (await firstOf(pass, name, kind, new Map([["", choice]]), timeout)).value;
}

export function sleep(pass: Pass, name: string, length: unknown): Promise<unknown> {
  if (length === undefined)
    throw new PermanentError('ctx.sleep() takes a name and a duration, as in ctx.sleep("rest", "1h")');
  return only(pass, name, "sleep", {
    branch: { delay: parseOptions(duration, length, `ctx.sleep("${name}")`) },
  });
}

export function sleepUntil(pass: Pass, name: string, time: unknown): Promise<unknown> {
  return only(pass, name, "sleep", {
    branch: { at: parseOptions(moment, time, `ctx.sleepUntil("${name}")`).getTime() },
  });
}

export function waitForEvent(pass: Pass, name: string, event: WorkflowEvent, options: unknown): Promise<unknown> {
  const settings = parseOptions(waitOptions, options, `ctx.waitForEvent("${name}")`);
  return only(pass, name, "event", eventChoice(pass, event, settings), settings.timeout);
}

export function waitForSignal(pass: Pass, name: string, signal: string, options: unknown): Promise<unknown> {
  const { timeout } = parseOptions(timeoutOption, options, `ctx.waitForSignal("${name}")`);
  return only(pass, name, "signal", signalChoice(pass, signal), timeout);
}

export function waitForResult(pass: Pass, name: string, run: unknown, options: unknown): Promise<unknown> {
  const { timeout } = parseOptions(timeoutOption, options, `ctx.waitForResult("${name}")`);
  return only(pass, name, "result", runChoice(pass, run), timeout);
}

export function waitForAny(pass: Pass, name: string, given: unknown): Promise<unknown> {
  const choiceOf = (one: z.output<typeof alternatives>[string]): Choice => {
    if ("event" in one) return eventChoice(pass, one.event, one);
    if ("signal" in one) return signalChoice(pass, one.signal);
    if ("run" in one) return runChoice(pass, one.run);
    return { branch: "after" in one ? { delay: one.after } : { at: one.at.getTime() } };
  };
  const all = Object.entries(parseOptions(alternatives, given, `ctx.waitForAny("${name}")`));
  for (const [key] of all) checkName("A branch's name", key, pass.toolkit.limits.name);
  return firstOf(pass, name, "any", new Map(all.map(([key, one]) => [key, choiceOf(one)])));
}
