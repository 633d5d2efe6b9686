export interface Line {
  readonly level: string;
  readonly message: string | undefined;
  readonly fields: Record<string, unknown>;
}

type Method = (first: object | string, message?: string) => void;

/** A logger that keeps its lines and prints nothing. */
export function recordingLogger(): Record<"debug" | "info" | "warn" | "error", Method> & { lines: Line[] } {
  const lines: Line[] = [];
  const at =
    (level: string): Method =>
    (first, message) =>
      void lines.push(
        typeof first === "string" ? { level, message: first, fields: {} } : { level, message, fields: { ...first } },
      );
  return { lines, debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
