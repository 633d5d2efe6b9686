import { UsageError } from "@scallion/kernel";
import type { z } from "zod";
import { orNothing } from "./values/or-nothing.ts";

/** One part of a long list. */
export interface Page<Item> {
  readonly items: readonly Item[];
  /** Pass it back for the next page. Undefined at the end. */
  readonly cursor: string | undefined;
}

export function encodeCursor(position: unknown): string {
  return Buffer.from(JSON.stringify(position)).toString("base64url");
}

export function decodeCursor<Shape extends z.ZodType>(shape: Shape, cursor: string): z.output<Shape> {
  const parsed = shape.safeParse(orNothing(() => JSON.parse(Buffer.from(cursor, "base64url").toString())));
  if (parsed.success) return parsed.data;
  throw new UsageError("The cursor is not one that this call gave");
}
