// Limits are checked by the library's own code, a piece at a time so that each mistake has its line.
import { HeadgateError, type Limits } from '../../index.ts';
import { ALGORITHMS, checkLimit } from '../../limits/limit.ts';
import { resolveLimits } from '../../limits/resolve.ts';
import type { Mistakes } from './mistakes.ts';
import { nearest } from './nearest.ts';
import { type Fields, isBlank, type Tree } from './tree.ts';
import { booleanOf, countOf, plainOf, readChoice, readFields, readText } from './values.ts';

const CODE = 'INVALID_CONFIG';
const COUNTS = ['limit', 'capacity', 'refill', 'burst'];
const ALGORITHM_NAMES = Object.keys(ALGORITHMS) as (keyof typeof ALGORITHMS)[];

/** Without this, `{ limit: 5, per: 1m }` would be read as two limits named `limit` and `per`. */
const isOneLimit = ({ fields }: Fields): boolean =>
  fields.some(
    ({ name, value }) =>
      name === 'algorithm' ||
      ((name === 'limit' || name === 'capacity') && typeof countOf(value) === 'number') ||
      (name === 'per' && value.kind === 'scalar' && !/\/|per /.test(String(value.value))),
  );

export function readLimits(tree: Tree, mistakes: Mistakes): Limits | undefined {
  const countBefore = mistakes.count;
  let limits: unknown;
  if (tree.kind === 'list') {
    limits = tree.items.map((item) => readOne(item, mistakes));
  } else if (tree.kind === 'fields' && !isOneLimit(tree)) {
    limits = Object.fromEntries(tree.fields.map(({ name, value }) => [name, readOne(value, mistakes)]));
  } else {
    limits = readOne(tree, mistakes);
  }
  if (mistakes.count > countBefore) return undefined;
  return mistakes.attempt(tree, () => resolveLimits(limits, CODE)) && (limits as Limits);
}

function readOne(tree: Tree, mistakes: Mistakes): unknown {
  if (tree.kind === 'fields') return readAlgorithm(tree, mistakes);
  if (isBlank(tree)) return mistakes.add(tree, 'A limit is empty. Write a rate such as 100/min, or unlimited.');
  const text = readText(tree, 'A limit', '100/min', mistakes);
  if (text !== undefined) mistakes.attempt(tree, () => resolveLimits(text, CODE));
  return text;
}

function readAlgorithm(tree: Fields, mistakes: Mistakes): unknown {
  const named = tree.fields.find(({ name }) => nearest(name, ['algorithm']));
  if (named === undefined) {
    const advice = 'Write a rate such as 100/min, or add one, as in { algorithm: slidingWindow, limit: 100, per: 1m }.';
    return mistakes.add(tree, `This limit has no algorithm. ${advice}`);
  }
  const algorithm = readChoice(named.value, 'algorithm', ALGORITHM_NAMES, mistakes);
  if (algorithm === undefined) return undefined;
  const fields = readFields(tree.fields, algorithm, ['algorithm', ...ALGORITHMS[algorithm].known], mistakes);
  const written = (name: string, value: Tree) =>
    COUNTS.includes(name) ? countOf(value) : ((name === 'stepped' ? booleanOf(value) : undefined) ?? plainOf(value));
  const limit = Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, written(name, value as Tree)]));
  try {
    return checkLimit(limit, CODE);
  } catch (error) {
    if (!(error instanceof HeadgateError)) throw error;
    // A message about one field starts with its name.
    const [name] = error.message.split(' ', 1);
    return mistakes.add(fields[name] ?? tree, error.message.replace('is undefined', 'is missing'));
  }
}
