// From YAML or JSON text to a tree, with its aliases and merges resolved.
import { isAlias, isMap, isScalar, isSeq, type ParsedNode, type Scalar, type YAMLMap, type YAMLSeq } from 'yaml';
import { describe } from '../../limits/check.ts';
import { FOLD_WORD, type Fold, fold } from './fold.ts';
import type { Mistakes } from './mistakes.ts';
import { plainText } from './plain-text.ts';
import { parseSyntax, type Syntax } from './syntax.ts';
import {
  type Field,
  MAX_DEPTH,
  MAX_TEXT_LENGTH,
  MAX_VALUES,
  TOO_DEEP,
  TOO_LONG,
  TOO_MANY_VALUES,
  type Tree,
  Unreadable,
} from './tree.ts';

const FENCE = /^\s*```/;
const CURLY_QUOTED = /^[‘“„].*[’”“]$/;

/** Nothing, if its syntax has mistakes. */
export function treeOfText(given: string, mistakes: Mistakes): Tree | undefined {
  if (given.length > MAX_TEXT_LENGTH) throw new Unreadable(TOO_LONG);
  const text = plainText(given);
  if (text.includes('\0'))
    throw new Unreadable('This is not text, or not all of it has been written. Save it as UTF-8.');
  if (FENCE.test(text)) throw new Unreadable('It is in a Markdown code block. Take out the lines with ```.', 1);
  const { folded, folds } = fold(text);
  let builder = new TreeBuilder(parseSyntax(folded, folds), folds);
  // A run that was no list, such as one in a comment, must be read as it was written.
  if (builder.tree !== undefined && builder.hasUnplacedFolds) builder = new TreeBuilder(parseSyntax(text, []), []);
  for (const mistake of builder.mistakes) mistakes.add(mistake, mistake.message);
  return builder.tree;
}

interface Anchored {
  readonly tree: Tree;
  readonly count: number;
  readonly height: number;
}

class TreeBuilder {
  readonly tree: Tree | undefined;
  readonly mistakes: { line: number | undefined; message: string }[];
  readonly #lineAt: Syntax['lineAt'];
  readonly #folds: Map<number, Fold>;
  readonly #anchors = new Map<string, Anchored>();
  #count = 0;
  #deepest = 0;
  #hasLostAlias = false;

  constructor({ document, mistakes, lineAt }: Syntax, folds: readonly Fold[]) {
    this.mistakes = [...mistakes];
    this.#lineAt = lineAt;
    this.#folds = new Map(folds.map((each) => [each.offset, each]));
    const tree = mistakes.length > 0 ? undefined : this.#build(document.contents, 0, 1);
    this.tree = this.#hasLostAlias ? undefined : tree;
  }

  get hasUnplacedFolds(): boolean {
    return this.#folds.size > 0;
  }

  #build(node: ParsedNode | null, depth: number, outerLine: number): Tree {
    if (node === null) return { kind: 'scalar', line: outerLine, value: null };
    const line = this.#lineAt(node.range[0]);
    if (isAlias(node)) return this.#follow(node.source, depth, line);
    const [countBefore, deepestBefore] = [this.#count, this.#deepest];
    this.#deepest = depth;
    this.#grow(1, depth, line);
    let tree: Tree;
    if (isSeq(node)) tree = { kind: 'list', line, items: this.#items(node, depth + 1, line) };
    else if (isMap(node)) tree = { kind: 'fields', line, fields: this.#fields(node, depth + 1) };
    else tree = this.#scalar(node, line);
    if (node.anchor) {
      this.#anchors.set(node.anchor, { tree, count: this.#count - countBefore, height: this.#deepest - depth });
    }
    this.#deepest = Math.max(this.#deepest, deepestBefore);
    return tree;
  }

  /** Such text would be taken, and then match nothing. It is not shown, since it may be a secret. */
  #scalar({ value, source, type }: Scalar.Parsed, line: number): Tree {
    if (source.includes('\ufffd')) {
      this.mistakes.push({ line, message: 'A character here is not UTF-8. Save the file as UTF-8.' });
    } else if (type === 'PLAIN' && CURLY_QUOTED.test(source)) {
      this.mistakes.push({ line, message: `These quotes are curly. Write straight ones: ' or ".` });
    }
    return { kind: 'scalar', line, value, written: source };
  }

  #follow(name: string, depth: number, line: number): Tree {
    const anchored = this.#anchors.get(name);
    if (anchored !== undefined) {
      this.#grow(anchored.count, depth + anchored.height, line);
      return anchored.tree;
    }
    this.#hasLostAlias = true;
    const shown = describe(`*${name}`);
    const message = `${shown} is an alias, but no anchor of that name ends before it. If it is text, put it in quotes.`;
    this.mistakes.push({ line, message });
    return { kind: 'fields', line, fields: [] };
  }

  #grow(count: number, depth: number, line: number): void {
    this.#count += count;
    this.#deepest = Math.max(this.#deepest, depth);
    if (depth > MAX_DEPTH) throw new Unreadable(TOO_DEEP, line);
    if (this.#count > MAX_VALUES) throw new Unreadable(TOO_MANY_VALUES, line);
  }

  #items({ items }: YAMLSeq.Parsed, depth: number, line: number): Tree[] {
    return items.flatMap((item) => this.#unfold(item, depth) ?? this.#build(item, depth, line));
  }

  /** The items that a fold's word stands for, if this one is such a word. */
  #unfold(word: ParsedNode, depth: number): readonly Tree[] | undefined {
    if (!isScalar(word) || word.value !== FOLD_WORD) return undefined;
    const [offset] = word.range;
    const items = this.#folds.get(offset)?.items;
    this.#folds.delete(offset);
    for (const item of items ?? []) this.#growBy(item, depth);
    return items;
  }

  #growBy(tree: Tree, depth: number): void {
    this.#grow(1, depth, tree.line as number);
    if (tree.kind === 'list') for (const item of tree.items) this.#growBy(item, depth + 1);
    if (tree.kind === 'fields') for (const { value } of tree.fields) this.#growBy(value, depth + 1);
  }

  #fields({ items }: YAMLMap.Parsed, depth: number): Field[] {
    const own = new Map<string, Field>();
    const merged: Tree[] = [];
    for (const pair of items) {
      const key = this.#build(pair.key, depth, 1);
      const line = isAlias(pair.key) ? this.#lineAt(pair.key.range[0]) : (key.line as number);
      const value = this.#build(pair.value, depth, line);
      const name = key.kind === 'scalar' ? (key.written ?? '') : undefined;
      if (name === undefined) {
        this.mistakes.push({ line, message: "A field's name must be text. Put a value with { or [ in quotes." });
      } else if (name === '<<') {
        merged.push(value);
      } else if (own.has(name)) {
        const message = `${describe(name)} is here twice, first on line ${own.get(name)?.line}. Keep one, or make a list.`;
        this.mistakes.push({ line, message });
      } else {
        own.set(name, { name, line, value });
      }
    }
    for (const source of merged.flatMap((each) => (each.kind === 'list' ? each.items : each))) {
      if (source.kind !== 'fields')
        this.mistakes.push({ line: source.line, message: '<< takes fields, as in <<: *base.' });
      else for (const field of source.fields) if (!own.has(field.name)) own.set(field.name, field);
    }
    return [...own.values()];
  }
}
