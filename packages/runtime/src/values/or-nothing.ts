/** For reading what may be unreadable, where one bad value must not hide the rest. */
export function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
