import type { Records } from './space.ts';

const KEYS_PER_PAGE = 128;

/** A table's keys, in pages. The table may change between any two. */
export function* pagesOfKeys({ index, storedLimits }: Records): Generator<string[]> {
  let segments: typeof index.segments;
  do {
    segments = index.segments;
    for (const segment of segments) yield* pagesOf(segment);
    // An index that splits moves its keys to new segments.
  } while (segments !== index.segments);
  yield* pagesOf(storedLimits);
}

function* pagesOf(map: ReadonlyMap<string, unknown>): Generator<string[]> {
  // Keys that are added meanwhile come last, and a flood of them would keep the walk from ending.
  let left = map.size;
  let page: string[] = [];
  for (const key of map.keys()) {
    if (left-- === 0) break;
    if (page.push(key) < KEYS_PER_PAGE) continue;
    yield page;
    page = [];
  }
  if (page.length > 0) yield page;
}
