import type { ReactNode } from "react";
import { capital } from "../format.ts";

export type Tone = "gray" | "green" | "red" | "amber" | "blue" | "violet";

const TONES: Record<string, Tone> = {
  completed: "green",
  active: "green",
  running: "blue",
  failed: "red",
  paused: "amber",
  undoing: "amber",
  suspended: "violet",
  waiting: "violet",
  scheduled: "violet",
};

export const toneOf = (status: string): Tone => TONES[status] ?? "gray";

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }) {
  return (
    <span className="badge" data-tone={tone}>
      {children}
    </span>
  );
}

export function Status({ status }: { status: string }) {
  return (
    <Badge tone={toneOf(status)}>
      <span className="dot" />
      {capital(status)}
    </Badge>
  );
}
