// A policy's values with their lines, whether they came as YAML, as JSON or as an object.
import { isRecord } from '../../limits/check.ts';

interface Placed {
  /** Unknown for a value that came in an object. */
  readonly line: number | undefined;
}

export interface Scalar extends Placed {
  readonly kind: 'scalar';
  readonly value: unknown;
  /** How a number was written, for where text is meant: `1.10` is not `1.1`. */
  readonly written?: string | undefined;
}

export interface List extends Placed {
  readonly kind: 'list';
  readonly items: readonly Tree[];
}

export interface Field extends Placed {
  readonly name: string;
  readonly value: Tree;
}

export interface Fields extends Placed {
  readonly kind: 'fields';
  readonly fields: readonly Field[];
}

export type Tree = Scalar | List | Fields;

export const MAX_TEXT_LENGTH = 10_000_000;
export const MAX_DEPTH = 32;
export const MAX_VALUES = 1_000_000;

export const TOO_LONG = 'A policy may be at most 10 MB. Join addresses into ranges, such as 10.0.0.0/8.';
export const TOO_DEEP = `A policy may nest at most ${MAX_DEPTH} levels deep. Look for something that holds itself.`;
export const TOO_MANY_VALUES =
  'A policy may hold at most 1,000,000 values, and an alias counts as all that it stands for. Repeat less.';

/** A mistake after which nothing more can be read. */
export class Unreadable extends Error {
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}

export function treeOfObject(policy: unknown): Tree {
  let count = 0;
  const treeOf = (value: unknown, depth: number): Tree => {
    if (depth > MAX_DEPTH) throw new Unreadable(TOO_DEEP);
    if (++count > MAX_VALUES) throw new Unreadable(TOO_MANY_VALUES);
    const line = undefined;
    if (Array.isArray(value))
      return { kind: 'list', line, items: Array.from(value, (item) => treeOf(item, depth + 1)) };
    if (!isRecord(value)) return { kind: 'scalar', line, value };
    const given = Object.entries(value).filter(([, each]) => each !== undefined);
    return {
      kind: 'fields',
      line,
      fields: given.map(([name, each]) => ({ name, line, value: treeOf(each, depth + 1) })),
    };
  };
  return treeOf(policy, 0);
}

export function fieldOf({ fields }: Fields, name: string): Tree | undefined {
  return fields.find((field) => field.name === name)?.value;
}

export const isBlank = (tree: Tree): boolean => tree.kind === 'scalar' && (tree.value ?? null) === null;
