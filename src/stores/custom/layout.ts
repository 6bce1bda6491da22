import type { Meter } from '../../algorithms/meter.ts';
import { meterOfId } from '../../algorithms/plan.ts';
import { Cache } from '../../limits/cache.ts';

const MAX_CACHED_CHARACTERS = 200_000;

/** Which limits a record has slots for. Records with the same ones share it. */
export class Layout {
  readonly meters: readonly Meter[];
  /** The meters' ids, with spaces between them. */
  readonly text: string;
  readonly indexes: ReadonlyMap<string, number>;

  constructor(meters: readonly Meter[], text: string) {
    this.meters = meters;
    this.text = text;
    this.indexes = new Map(meters.map(({ id }, index) => [id, index]));
  }
}

export const NO_SLOTS: Layout = new Layout([], '');

const layouts = new Cache<Layout>(MAX_CACHED_CHARACTERS, (text) => text.length);

export function layoutOf(meters: readonly Meter[]): Layout {
  const text = meters.map(({ id }) => id).join(' ');
  return layouts.get(text) ?? layouts.set(text, new Layout(meters, text));
}

/** Nothing if one of the ids is of a later release. */
export function layoutIn(text: string): Layout | undefined {
  const known = text === '' ? NO_SLOTS : layouts.get(text);
  if (known !== undefined) return known;
  const meters = text.split(' ').map(meterOfId);
  return meters.includes(undefined) ? undefined : layouts.set(text, new Layout(meters as Meter[], text));
}
