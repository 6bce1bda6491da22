import { fitsGlob, type Glob } from './glob.ts';
import type { Reading } from './path.ts';

/** One segment of a pattern. A `:name` has the glob of `*`, and does not take an empty segment. */
export interface Step {
  readonly glob: Glob;
  readonly param: string | undefined;
}

/** With at most one `**`, each step has one segment to look at, however long the path. */
export interface PathPattern {
  /** The steps before the `**`, or all of them. */
  readonly head: readonly Step[];
  /** The steps after it, if there is one. */
  readonly tail: readonly Step[] | undefined;
}

export const isFixedStep = ({ glob }: Step): boolean => glob.length === 1;

const isFixed = ({ head, tail }: PathPattern): boolean => tail === undefined && head.every(isFixedStep);

function fitSteps(steps: readonly Step[], segments: readonly string[], start: number): boolean {
  for (let index = 0; index < steps.length; index++) {
    const { glob, param } = steps[index];
    const segment = segments[start + index];
    if (param === undefined ? !fitsGlob(glob, segment) : segment === '') return false;
  }
  return true;
}

function fits({ head, tail }: PathPattern, segments: readonly string[]): boolean {
  if (tail === undefined) return segments.length === head.length && fitSteps(head, segments, 0);
  const tailStart = segments.length - tail.length;
  return tailStart >= head.length && fitSteps(head, segments, 0) && fitSteps(tail, segments, tailStart);
}

export function hasParam({ head, tail = [] }: PathPattern, name: string): boolean {
  return [...head, ...tail].some(({ param }) => param === name);
}

/** Whether every path that fits `inner` fits `outer`. */
function coversPattern(outer: PathPattern, inner: PathPattern): boolean {
  const asText = (steps: readonly Step[]) => steps.map(({ glob }) => glob.join('*'));
  if (inner.tail === undefined) return fits(outer, asText(inner.head));
  if (outer.tail === undefined || outer.head.length > inner.head.length || outer.tail.length > inner.tail.length) {
    return false;
  }
  return fits(outer, asText([...inner.head, ...inner.tail]));
}

/** The patterns of one `path` condition. */
export class PathSet {
  readonly patterns: readonly PathPattern[];
  readonly #exact: ReadonlySet<string>;
  readonly #wild: readonly PathPattern[];

  constructor(patterns: readonly PathPattern[]) {
    this.patterns = patterns;
    this.#exact = new Set(patterns.filter(isFixed).map(({ head }) => head.map(({ glob }) => `/${glob[0]}`).join('')));
    this.#wild = patterns.filter((pattern) => !isFixed(pattern));
  }

  get isExact(): boolean {
    return this.#wild.length === 0;
  }

  has(reading: Reading): boolean {
    if (this.#exact.has(reading.text)) return true;
    for (const pattern of this.#wild) if (fits(pattern, reading.segments)) return true;
    return false;
  }

  /** The segment that `:name` stands for, in the first pattern that has it and fits. */
  param(name: string, reading: Reading): string | undefined {
    const isNamed = ({ param }: Step) => param === name;
    for (const pattern of this.#wild) {
      if (!fits(pattern, reading.segments)) continue;
      const { head, tail = [] } = pattern;
      if (head.some(isNamed)) return reading.casedSegments[head.findIndex(isNamed)];
      if (tail.some(isNamed)) return reading.casedSegments.at(tail.findIndex(isNamed) - tail.length);
    }
    return undefined;
  }

  covers(other: PathSet): boolean {
    return other.patterns.every((inner) => this.patterns.some((outer) => coversPattern(outer, inner)));
  }

  /** Whether a fixed segment keeps every pattern here from sharing a path with any of the other's. */
  isApartFrom(other: PathSet): boolean {
    const differ = (a: Step, b: Step | undefined) => b && isFixedStep(a) && isFixedStep(b) && a.glob[0] !== b.glob[0];
    return this.patterns.every(({ head }) =>
      other.patterns.every((theirs) => head.some((step, index) => differ(step, theirs.head[index]))),
    );
  }
}
