import { ValidationError } from "./errors.ts";
import { isThenable, type MaybePromise } from "./promises.ts";

interface Issue {
  readonly message: string;
  readonly path?: ReadonlyArray<PropertyKey | { readonly key: PropertyKey }> | undefined;
}

type Verdict<Output> = { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** The part of Standard Schema that Scallion uses. Schemas from zod, valibot and arktype all fit. */
export interface Schema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly validate: (value: unknown) => MaybePromise<Verdict<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
}

const ISSUES_SHOWN = 5;

/** Gives the schema's output, synchronously if the schema allows. `subject` names the value in the error. */
export function validate(schema: Schema | undefined, value: unknown, subject: string): MaybePromise<unknown> {
  if (!schema) return value;
  const verdict = schema["~standard"].validate(value);
  return isThenable(verdict) ? verdict.then((settled) => accept(settled, subject)) : accept(verdict, subject);
}

function accept(verdict: Verdict<unknown>, subject: string): unknown {
  if (!verdict.issues) return verdict.value;
  throw new ValidationError(`Invalid ${subject}: ${describeIssues(verdict.issues)}`);
}

export function describeIssues(issues: readonly Issue[]): string {
  const lines = issues.slice(0, ISSUES_SHOWN).map(({ path = [], message }) => {
    const keys = path.map((part) => String(typeof part === "object" ? part.key : part));
    return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
  });
  if (issues.length > ISSUES_SHOWN) lines.push(`and ${issues.length - ISSUES_SHOWN} more`);
  return lines.join("; ");
}
