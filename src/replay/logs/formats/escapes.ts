const BACKSLASH_ESCAPES = /(?:\\x[\da-fA-F]{2})+|\\u[\da-fA-F]{4}|\\["\\bfnrtv]/g;
const CONTROLS: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };
const HASH_ESCAPES = /(?:#[\dA-F]{2})+/g;
const PERCENT_ESCAPES = /(?:%[\da-fA-F]{2})+/g;

/** A quoted field's text. It ends at a quote before a space, since some servers escape no quotes. */
export const QUOTED = String.raw`"([^"\\]*(?:(?:\\.|"(?! |$))[^"\\]*)*)"`;

/** A run of escapes is decoded at once, since a character may take several. */
const fromHex = (run: string): string => Buffer.from(run.replace(/\\x|[#%]/g, ''), 'hex').toString();

/** nginx's `\x22`, Apache's `\"` and `\n`, and the `\u001b` of nginx's `escape=json`. */
export function unescapeBackslashes(text: string): string {
  if (!text.includes('\\')) return text;
  return text.replace(BACKSLASH_ESCAPES, (found) => {
    if (found[1] === 'x') return fromHex(found);
    if (found[1] === 'u') return String.fromCharCode(Number.parseInt(found.slice(2), 16));
    return CONTROLS[found[1]] ?? found[1];
  });
}

/** HAProxy's `#22`. */
export function unescapeHashes(text: string): string {
  return text.includes('#') ? text.replace(HASH_ESCAPES, fromHex) : text;
}

/** CloudFront's `%22`. Unlike `decodeURIComponent`, it takes any text. */
export function unescapePercents(text: string): string {
  return text.includes('%') ? text.replace(PERCENT_ESCAPES, fromHex) : text;
}
