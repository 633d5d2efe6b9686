// Users' values, which are only ever shown as text.
import type { ErrorJson, Place } from "@scallion/sdk/operator";
import { useState } from "react";
import { Link } from "react-router";
import { number, relative } from "../format.ts";
import { ENGINES, placeAddress } from "../places.ts";
import type { Tone } from "./badge.tsx";
import { Card } from "./card.tsx";

const SHOWN_LENGTH = 20_000;

export const pretty = (value: unknown): string => JSON.stringify(value, null, 2) ?? "";

export function Time({ at }: { at: string }) {
  return (
    <time dateTime={at} title={at}>
      {relative(Date.parse(at), Date.now())}
    </time>
  );
}

/** Zero fades, so that the rest stands out. */
export function Count({ of, tone, to }: { of: number; tone?: Tone | undefined; to?: string }) {
  if (of === 0) return <span className="muted">0</span>;
  const text = (
    <span className={tone && "toned"} data-tone={tone}>
      {number(of)}
    </span>
  );
  return to ? (
    <Link className="link" to={to}>
      {text}
    </Link>
  ) : (
    text
  );
}

/** One line, cut to fit. */
export function Clip({ text, to, code }: { text: string | undefined; to?: string; code?: boolean }) {
  if (!text) return <span className="muted">–</span>;
  if (to)
    return (
      <Link className="link clip" to={to} title={text}>
        {code ? <code>{text}</code> : text}
      </Link>
    );
  const Tag = code ? "code" : "span";
  return (
    <Tag className={code ? "clip muted" : "clip"} title={text}>
      {text}
    </Tag>
  );
}

export function PlaceLink({ place }: { place: Place }) {
  const { icon: Icon, place: noun } = ENGINES[place.kind];
  return (
    <span className="row">
      <Icon className="muted" role="img" aria-label={noun} />
      <Clip text={place.group ? `${place.source} / ${place.group}` : place.source} to={placeAddress(place)} />
    </span>
  );
}

export function Text({ text }: { text: string }) {
  const [whole, setWhole] = useState(false);
  const hidden = whole ? 0 : text.length - SHOWN_LENGTH;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which the keyboard must be able to do
    <pre tabIndex={0}>
      {hidden > 0 ? `${text.slice(0, SHOWN_LENGTH)}\n` : text}
      {hidden > 0 && (
        <button type="button" className="button" onClick={() => setWhole(true)}>
          Show {number(hidden)} more characters
        </button>
      )}
    </pre>
  );
}

export function TextCard({ title, text }: { title: string; text: string }) {
  if (text === "" || text === "{}") return null;
  return (
    <Card title={title}>
      <Text text={text} />
    </Card>
  );
}

export const headline = ({ name, message }: ErrorJson): string => `${name}: ${message}`;

export function trace(error: ErrorJson): string {
  const { stack = "", message, cause } = error;
  const own = stack.includes(message) ? stack : `${headline(error)}\n${stack}`;
  if (cause === undefined || cause === null) return own;
  const isError = typeof (cause as ErrorJson).stack === "string";
  return `${own}\nCaused by ${isError ? trace(cause as ErrorJson) : pretty(cause)}`;
}
