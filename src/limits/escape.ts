const UNSAFE = /[^\w.\-/@+=]/g;

/**
 * Spells any text in printable ASCII with no spaces, colons, quotes or braces: other UTF-16 units become `%` and four
 * hex digits. Different texts stay different, lone surrogates included. Another `unsafe` must match `%` too.
 */
export function escapeText(text: string, unsafe = UNSAFE): string {
  return text.replace(unsafe, (unit) => `%${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function unescapeText(escaped: string): string {
  return escaped.replace(/%([0-9a-f]{4})/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
}
