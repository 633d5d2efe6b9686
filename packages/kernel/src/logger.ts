export interface LogMethod {
  (fields: object, message?: string): void;
  (message: string): void;
}

/** What Scallion needs of a logger. A pino logger fits as it is. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}

/** A logger whose every line also carries `bindings`. */
export function bindLogger(logger: Logger, bindings: object): Logger {
  const bind =
    (level: keyof Logger): LogMethod =>
    (first: object | string, message?: string) => {
      if (typeof first === "string") logger[level]({ ...bindings }, first);
      else if (first instanceof Error) logger[level]({ ...bindings, err: first }, message ?? first.message);
      else logger[level]({ ...bindings, ...first }, message);
    };
  return { debug: bind("debug"), info: bind("info"), warn: bind("warn"), error: bind("error") };
}
