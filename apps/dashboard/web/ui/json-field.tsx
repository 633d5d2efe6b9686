export function JsonField({ label, text, rows }: { label: string; text: string; rows: number }) {
  return (
    <label>
      {label}
      <textarea name="json" defaultValue={text} rows={rows} spellCheck={false} />
    </label>
  );
}

/** A large number that was read exactly prints as it was written. */
const isRounded = (value: unknown, text: string) =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && !text.includes(String(value));

/** What was typed into the form's field. Nothing is undefined. */
export function jsonIn(form: FormData): unknown {
  const text = form.get("json");
  if (typeof text !== "string") throw new Error("There is nothing to send yet.");
  if (text.trim() === "") return undefined;
  try {
    return JSON.parse(text, (_, value) => {
      if (isRounded(value, text)) throw new RangeError("A number is too large to be kept exactly. Put it in quotes.");
      return value;
    });
  } catch (error) {
    const { message } = error as Error;
    throw new Error(error instanceof SyntaxError ? `This is not JSON, so nothing was sent. ${message}` : message);
  }
}
