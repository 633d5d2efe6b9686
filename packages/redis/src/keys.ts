/** Makes a user's text safe as one part of a key: it can neither end a hash tag nor pass for two parts. */
export function keyPart(text: string): string {
  return text.replace(/[%:{}]/g, encodeURIComponent);
}

/** The hash tag that keeps all the keys of one queue or stream in one Cluster slot. */
export function hashTag(name: string): string {
  return `{${name.replace(/[%{}]/g, encodeURIComponent)}}`;
}
