// A bare number is milliseconds, but most who write `blockFor: 3600` mean seconds.
import type { Rule } from '../types.ts';
import type { Tree } from './tree.ts';

const DURATIONS = ['blockFor', 'forgetAfter', 'per', 'lease'];

/** Whole thousands are left out, since whoever writes 60000 knows the unit. */
export function unitlessIn(tree: Tree, name = ''): Rule['unitless'] {
  if (tree.kind === 'list') return tree.items.flatMap((item) => unitlessIn(item, name));
  if (tree.kind === 'fields') {
    // A header, or a limit in a cost, may have any name.
    const fields = tree.fields.filter((field) => field.name !== 'match' && field.name !== 'cost');
    return fields.flatMap((field) => unitlessIn(field.value, field.name));
  }
  const { value, line } = tree;
  return DURATIONS.includes(name) && typeof value === 'number' && value % 1000 > 0 ? [{ name, ms: value, line }] : [];
}
