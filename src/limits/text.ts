/** V8 makes no shorter string by pointing into another. */
const MIN_SLICE_LENGTH = 13;

/** A copy of text that is to be kept: a slice of a header or a body would keep the whole of that alive. */
export function ownCopy(text: string): string {
  return text.length < MIN_SLICE_LENGTH ? text : JSON.parse(JSON.stringify(text));
}

const { charCodeAt } = String.prototype;

/**
 * `text.charCodeAt(index)`, for code that every call runs. Once anything extends `String`, as node-redis 5 does, V8
 * looks that method up anew for each character.
 */
export const codeAt = (text: string, index: number): number => charCodeAt.call(text, index);
