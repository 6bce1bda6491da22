// Reads plain values as people write them. Each function gives nothing for a mistake, which it has noted.
import { describe } from '../../limits/check.ts';
import type { Mistakes } from './mistakes.ts';
import { adviceOn, nearest } from './nearest.ts';
import { type Field, isBlank, type Tree } from './tree.ts';

export function shown(tree: Tree): string {
  if (tree.kind === 'scalar') return isBlank(tree) ? 'empty' : describe(tree.value);
  return tree.kind === 'list' ? 'a list' : 'a set of fields';
}

/** One item may stand where a list is meant. */
export const itemsOf = (tree: Tree): readonly Tree[] => (tree.kind === 'list' ? tree.items : [tree]);

/** Reads each item of a list that needs at least one, and leaves out those with a mistake. */
export function readEach<Item>(
  tree: Tree,
  name: string,
  mistakes: Mistakes,
  read: (item: Tree) => Item | undefined,
): Item[] {
  if (itemsOf(tree).length === 0) mistakes.add(tree, `${name} is an empty list. Give it an item, or leave it out.`);
  return itemsOf(tree)
    .map(read)
    .filter((item) => item !== undefined);
}

/** A number, `true` or `false` is taken as it was written. */
export function readText(tree: Tree, name: string, example: string, mistakes: Mistakes): string | undefined {
  if (tree.kind === 'scalar') {
    if (typeof tree.value === 'string') return tree.value;
    if (typeof tree.value === 'number' || typeof tree.value === 'boolean') return tree.written ?? String(tree.value);
  }
  return mistakes.add(tree, `${name} must be text, such as ${example}, but is ${shown(tree)}.`);
}

export function readChoice<const Choice extends string>(
  tree: Tree,
  name: string,
  choices: readonly Choice[],
  mistakes: Mistakes,
): Choice | undefined {
  const text = readText(tree, name, choices[0], mistakes)?.trim();
  if (text === undefined || choices.includes(text as Choice)) return text as Choice | undefined;
  return mistakes.add(tree, `${name} cannot be ${describe(text)}. ${adviceOn(text, choices)}`);
}

/** Also in the words of older YAML. */
export function booleanOf(tree: Tree): boolean | undefined {
  const word = tree.kind === 'scalar' && typeof tree.value !== 'object' ? String(tree.value) : '';
  return /^(true|yes|on)$/i.test(word) ? true : /^(false|no|off)$/i.test(word) ? false : undefined;
}

export function readBoolean(tree: Tree, name: string, mistakes: Mistakes): boolean | undefined {
  return booleanOf(tree) ?? mistakes.add(tree, `${name} must be true or false, but is ${shown(tree)}.`);
}

/** For the library's own checks, which describe what is wrong with it. */
export function plainOf(tree: Tree): unknown {
  if (tree.kind === 'scalar') return tree.value ?? null;
  if (tree.kind === 'list') return tree.items.map(plainOf);
  return Object.fromEntries(tree.fields.map(({ name, value }) => [name, plainOf(value)]));
}

/** As `plainOf`, but digits in quotes, or grouped as in `10_000`, are a number. */
export function countOf(tree: Tree): unknown {
  const value = plainOf(tree);
  const isDigits = typeof value === 'string' && /^(\d{1,15}|\d{1,3}(_\d{3}){1,4})$/.test(value);
  return isDigits ? Number(value.replaceAll('_', '')) : value;
}

/**
 * The known fields by name. A misspelt one is noted and read as what it was near to, so that its own mistakes show and
 * it is not reported as missing too. `hints` are for fields that belong somewhere else.
 */
export function readFields<const Name extends string>(
  fields: readonly Field[],
  subject: string,
  known: readonly Name[],
  mistakes: Mistakes,
  hints?: ReadonlyMap<string, string>,
): Partial<Record<Name, Tree>> {
  const found: Partial<Record<string, Tree>> = {};
  for (const field of fields) {
    const { name, value } = field;
    if (known.includes(name as Name)) {
      found[name] = value;
      continue;
    }
    const hint = hints?.get(name) ?? (/^\w+:\S/.test(name) ? 'Put a space after the colon.' : undefined);
    mistakes.add(field, `${subject} has no field ${describe(name)}. ${hint ?? adviceOn(name, known)}`);
    const meant = hint === undefined ? nearest(name, known) : undefined;
    if (meant !== undefined) found[meant] ??= value;
  }
  return found;
}

export const hintsFor = (...hints: [names: readonly string[], hint: string][]): ReadonlyMap<string, string> =>
  new Map(hints.flatMap(([names, hint]) => names.map((name) => [name, hint] as const)));
