import { search } from './search.ts';

/** The fixed pieces of a pattern, between which any text may stand. */
export type Glob = readonly string[];

/** Never goes back, since the earliest place for each piece leaves the most room for the rest. */
export function fitsGlob(glob: Glob, text: string): boolean {
  const lastIndex = glob.length - 1;
  if (lastIndex === 0) return text === glob[0];
  if (!text.startsWith(glob[0]) || !text.endsWith(glob[lastIndex])) return false;
  let at = glob[0].length;
  for (let index = 1; index < lastIndex; index++) {
    at = search(text, glob[index], at);
    if (at < 0) return false;
    at += glob[index].length;
  }
  return at <= text.length - glob[lastIndex].length;
}

/** Patterns for a host or a header's value, in which `*` is any text. */
export class GlobSet {
  readonly patterns: readonly string[];
  readonly #exact: ReadonlySet<string>;
  readonly #globs: readonly Glob[];

  constructor(patterns: readonly string[]) {
    this.patterns = patterns;
    this.#exact = new Set(patterns.filter((pattern) => !pattern.includes('*')));
    this.#globs = patterns.filter((pattern) => pattern.includes('*')).map((pattern) => pattern.split(/\*+/));
  }

  get isExact(): boolean {
    return this.#globs.length === 0;
  }

  has(text: string): boolean {
    if (this.#exact.has(text)) return true;
    for (const glob of this.#globs) if (fitsGlob(glob, text)) return true;
    return false;
  }

  /** Only a `*` of ours can take one of theirs, so their patterns can be tried as text. */
  covers(other: GlobSet): boolean {
    return other.patterns.every((pattern) => this.has(pattern));
  }
}
