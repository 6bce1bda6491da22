// The standard Request, as a policy reads it.
import type { SentRequest } from './policy.ts';

const AUTHORITY = /^[^/]*\/\/([^/?#]*)/;

export function sentByWeb({ method, url, headers }: Request): SentRequest {
  return {
    method,
    target: url,
    host: AUTHORITY.exec(url)?.[1],
    header(name) {
      const value = headers.get(name) ?? undefined;
      return value?.includes(', ') ? unjoined(value) : value;
    },
  };
}

/**
 * `Headers` joins the values of a header that was sent twice with a comma and a space. Within brackets or quotes, as in
 * a browser's User-Agent, those are part of one value.
 */
function unjoined(text: string): string[] {
  const values: string[] = [];
  let start = 0;
  let closer: string | undefined;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (closer !== undefined) {
      if (character === closer) closer = undefined;
    } else if (character === '(' || character === '"') {
      closer = character === '(' ? ')' : '"';
    } else if (character === ',' && text[at + 1] === ' ') {
      values.push(text.slice(start, at));
      start = at + 2;
    }
  }
  // One that is left open must not hide a second value.
  return closer === undefined ? [...values, text.slice(start)] : text.split(', ');
}
