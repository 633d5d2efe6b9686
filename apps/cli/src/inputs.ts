// Reads what is to be sent: an argument, or a JSON or JSON Lines file.
import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { getBOMEncoding, TextDecoder } from "@exodus/bytes/encoding.js";
import { orNothing } from "@scallion/runtime";
import { UsageError } from "@scallion/sdk";
import { printParseErrorCode, visit } from "jsonc-parser";

export interface Inputs {
  readonly values: readonly unknown[];
  /** Says where one of them came from, by its place from 0. */
  label(place: number): string;
}

export interface FileFlags {
  readonly encoding?: string;
  readonly each?: true;
  readonly whole?: true;
}

/** What `JSON.parse` might round: 16 digits or more, or a large exponent. */
const LONG_NUMBER = /\d{16}|\de\+?\d{3}/i;

/** `firstLine` is the number of the text's first line in `origin`, if that has lines. */
export function parseJson(text: string, origin: string, firstLine?: number): unknown {
  const refuse = (line: number, what: string): never => {
    throw new UsageError(`${firstLine === undefined ? origin : `Line ${firstLine + line} of ${origin}`} ${what}`);
  };
  const locate = () =>
    visit(
      text,
      {
        onError(code, _offset, _length, line, column) {
          const fault = printParseErrorCode(code)
            .replace(/\B[A-Z]/g, " $&")
            .toLowerCase();
          refuse(line, `is not JSON: ${fault} at column ${column + 1}`);
        },
        onLiteralValue(value, offset, length, line) {
          const written = text.slice(offset, offset + length);
          if (
            typeof value === "number" &&
            (/^-?\d+$/.test(written) ? String(value) !== written && value !== 0 : !Number.isFinite(value))
          )
            refuse(line, `has the number ${written}, which would be rounded. Put it in quotes`);
        },
      },
      { disallowComments: true },
    );
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    locate();
    return refuse(0, "is not JSON");
  }
  if (LONG_NUMBER.test(text)) locate();
  return value;
}

const isJson = (text = ""): boolean => orNothing(() => JSON.parse(text)) !== undefined;

function decode(bytes: Uint8Array, origin: string, encoding = "utf-8"): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? encoding, { fatal: true }).decode(bytes);
  } catch (error) {
    if (error instanceof RangeError) throw new UsageError(`There is no encoding "${encoding}"`);
    throw new UsageError(
      `Cannot read ${origin} as ${encoding}. Save it as UTF-8, or pass --encoding windows-1252 or another`,
    );
  }
}

/** The path "-" is standard input. All of it is checked here, before anything is sent. */
export async function readInputs(path: string, { encoding, each, whole }: FileFlags): Promise<Inputs> {
  const origin = path === "-" ? "standard input" : path;
  const bytes = await (path === "-" ? buffer(process.stdin) : readFile(path)).catch((error: Error) => {
    throw new UsageError(`Cannot read ${origin}: ${error.message}`);
  });
  const text = decode(bytes, origin, encoding);
  const lines = text.split(/\r\n?|\n/).flatMap((line, at) => (line.trim() === "" ? [] : { line, number: at + 1 }));
  if (lines.length === 0) throw new UsageError(`There is nothing in ${origin}`);

  // A document over several lines neither starts nor ends with a line that is JSON by itself.
  if (lines.length > 1 && (isJson(lines[0]?.line) || isJson(lines.at(-1)?.line))) {
    if (each) throw new UsageError(`--each is for one JSON array, and ${origin} is JSON Lines`);
    return {
      values: lines.map(({ line, number }) => parseJson(line, origin, number)),
      label: (place) => `line ${lines[place]?.number} of ${origin}`,
    };
  }
  const value = parseJson(text, origin, 1);
  if (whole || !(each || Array.isArray(value))) return { values: [value], label: () => origin };
  if (!Array.isArray(value)) throw new UsageError(`--each is for a JSON array, and ${origin} is not one`);
  if (!each)
    throw new UsageError(`There is an array in ${origin}. Pass --each to send each item, or --whole to send it as one`);
  return { values: value, label: (place) => `item ${place + 1} of ${origin}` };
}
