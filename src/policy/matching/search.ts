// A client can send one long text that is slow to search for each of hundreds of patterns. So such a text is indexed.
import { Cache } from '../../limits/cache.ts';

const MIN_INDEXED_LENGTH = 256;
/** An index costs about as much as this many slow searches. */
const SEARCHES_BEFORE_INDEX = 4;
const MAX_REMEMBERED_TEXTS = 8;

/** Where each pair of characters stands in a text, in order. */
type Index = Map<number, number[]>;

const recent = new Cache<{ searches: number; index?: Index }>(MAX_REMEMBERED_TEXTS);

/** As `text.indexOf(piece, from)`. */
export function search(text: string, piece: string, from: number): number {
  if (text.length < MIN_INDEXED_LENGTH || piece.length < 2) return text.indexOf(piece, from);
  const known = recent.get(text) ?? recent.set(text, { searches: 0 });
  if (++known.searches <= SEARCHES_BEFORE_INDEX) return text.indexOf(piece, from);
  known.index ??= indexOfPairs(text);
  const { offset, places } = rarestPair(piece, known.index);
  const place = places.find((each) => each - offset >= from && text.startsWith(piece, each - offset));
  return place === undefined ? -1 : place - offset;
}

/** Pairs outside ASCII may share a number, which only adds places to try. */
const pairAt = (text: string, at: number): number => text.charCodeAt(at) * 128 + text.charCodeAt(at + 1);

function indexOfPairs(text: string): Index {
  const index: Index = new Map();
  for (let at = 0; at < text.length - 1; at++) {
    const places = index.get(pairAt(text, at));
    if (places === undefined) index.set(pairAt(text, at), [at]);
    else places.push(at);
  }
  return index;
}

function rarestPair(piece: string, index: Index): { offset: number; places: readonly number[] } {
  const placesAt = (offset: number) => index.get(pairAt(piece, offset)) ?? [];
  let offset = 0;
  for (let at = 1; at < piece.length - 1; at++) if (placesAt(at).length < placesAt(offset).length) offset = at;
  return { offset, places: placesAt(offset) };
}
