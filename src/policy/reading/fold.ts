// The YAML parser takes seconds over 100,000 addresses. So the middle of each long run of them is folded into one word,
// which the parser places; the run's items then take that word's place. A run keeps its ends, for the parser to judge.
import type { Scalar, Tree } from './tree.ts';

export interface Fold {
  /** Where its word is in the folded text. */
  readonly offset: number;
  /** The lines that this fold and all before it took out. */
  readonly linesTaken: number;
  /** Addresses, or matches that have only an `address`. */
  readonly items: readonly Tree[];
}

export const FOLD_WORD = 'folded';
const MIN_RUN = 32;

const HEX = String.raw`[\da-fA-F]`;
const IPV4 = String.raw`\d{1,3}(?:\.\d{1,3}){3}`;
const IPV6 = String.raw`${HEX}{0,4}:${HEX}{0,4}:[\da-fA-F:.]{0,40}`;
const RANGE = String.raw`(?:${IPV4}|${IPV6})(?:/\d{1,3})?`;
/** Unquoted, an address that ends in a colon would be a field's name. */
const ADDRESS = `(?:"${RANGE}"|'${RANGE}'|${RANGE}(?<!:))`;
/** Bounded, or each address in one long comment would look through all the rest of it. */
const COMMENT = String.raw`#[^\n]{0,500}`;
const BREAKS = String.raw`(?:[ \t]{1,200}${COMMENT}|[ \t]{0,200})\n(?:[ \t]{0,200}(?:${COMMENT})?\n){0,50}`;
const SPACE = String.raw`(?:${BREAKS})?[ \t]{0,200}`;
const NAME = `(?:address|"address"|'address'):`;

/** A longer list in a match is a run of its own. */
const FURTHER = `{0,${MIN_RUN}}`;
const valueWith = (space: string) =>
  String.raw`(?:${ADDRESS}|\[${space}${ADDRESS}(?:,${space}${ADDRESS})${FURTHER}(?:,${space}|${space})\])`;
const bracesWith = (space: string) =>
  String.raw`\{${space}(?:${NAME} {1,8}|"address":)${valueWith(space)}(?:,${space}|${space})\}`;
/** Among dashes, brackets over several lines have rules of indentation, which are left to the parser. */
const IN_LINE = ' {0,8}';
const DASHES_BELOW = String.raw`(?<=- ${NAME})${BREAKS}(?<inner>\k<indent> {2,16}- )${ADDRESS}(?:${BREAKS}\k<inner>${ADDRESS})${FURTHER}`;
const DASH = `${BREAKS}(?<form>(?<indent> {0,200})- {1,8})`;
const COMMA = `(?<form>,)${SPACE}`;

/** The next item of a list, with what parts it from the last. `form` is the same throughout a run. */
const stepsOf = (...steps: [separator: string, item: string][]) =>
  steps.map(([separator, item]) => new RegExp(`${separator}(?<item>${item})`, 'y'));
const ADDRESS_STEPS = stepsOf([COMMA, ADDRESS], [DASH, ADDRESS]);
const MATCH_STEPS = stepsOf(
  [COMMA, bracesWith(SPACE)],
  [DASH, `${NAME}(?: {1,8}${valueWith(IN_LINE)}|${DASHES_BELOW})|${bracesWith(IN_LINE)}`],
);
/** From a match's last address to its end. */
const CLOSING = new RegExp(String.raw`(?:,?${SPACE}[\]}]){0,2}`, 'y');
const TOKEN = new RegExp(String.raw`${NAME}|#[^\n]*|[-[]|(${ADDRESS})`, 'g');

interface Span {
  readonly start: number;
  readonly end: number;
}

export function fold(text: string): { folded: string; folds: Fold[] } {
  const folds: Fold[] = [];
  const lineAt = lineFinder(text);
  const first = new RegExp(ADDRESS, 'g');
  let folded = '';
  let copiedTo = 0;
  let linesTaken = 0;

  function take(run: readonly Span[], treeOf: (span: Span) => Tree): void {
    first.lastIndex = run.at(-1)?.end ?? first.lastIndex;
    if (run.length < MIN_RUN) return;
    const [{ start }, { end }] = [run[0], run[run.length - 2]];
    const firstLine = lineAt(start);
    const items = run.slice(0, -1).map(treeOf);
    linesTaken += lineAt(end) - firstLine;
    folded += text.slice(copiedTo, start);
    folds.push({ offset: folded.length, linesTaken, items });
    folded += FOLD_WORD;
    copiedTo = end;
  }

  while (first.test(text)) {
    take(runFrom(text, first.lastIndex, ADDRESS_STEPS), ({ start, end }) =>
      addressOf(text.slice(start, end), lineAt(start)),
    );
    CLOSING.lastIndex = first.lastIndex;
    CLOSING.test(text);
    take(runFrom(text, CLOSING.lastIndex, MATCH_STEPS), (span) => matchOf(text, span, lineAt));
  }
  return { folded: folded + text.slice(copiedTo), folds };
}

/** The items that follow the one which ends at `from`, all parted in the same way. */
function runFrom(text: string, from: number, steps: readonly RegExp[]): Span[] {
  const run: Span[] = [];
  for (const step of steps) {
    step.lastIndex = from;
    let found = step.exec(text)?.groups;
    const form = found?.form;
    for (; found !== undefined && found.form === form; found = step.exec(text)?.groups) {
      run.push({ start: step.lastIndex - found.item.length, end: step.lastIndex });
    }
    if (run.length > 0) break;
  }
  return run;
}

function addressOf(written: string, line: number): Scalar {
  const isQuoted = written[0] === '"' || written[0] === "'";
  return { kind: 'scalar', line, value: isQuoted ? written.slice(1, -1) : written };
}

function matchOf(text: string, { start, end }: Span, lineAt: (offset: number) => number): Tree {
  const line = lineAt(start);
  const written = text.slice(start, end);
  const items: Scalar[] = [];
  let isList = false;
  for (let token = TOKEN.exec(written); token !== null; token = TOKEN.exec(written)) {
    if (token[1] !== undefined) items.push(addressOf(token[1], lineAt(start + token.index)));
    else isList ||= token[0] === '[' || token[0] === '-';
  }
  const value: Tree = isList ? { kind: 'list', line, items } : items[0];
  return { kind: 'fields', line, fields: [{ name: 'address', line, value }] };
}

/** For offsets that never go back. */
function lineFinder(text: string): (offset: number) => number {
  let line = 1;
  let nextBreak = text.indexOf('\n');
  return (offset) => {
    for (; nextBreak >= 0 && nextBreak < offset; line++) nextBreak = text.indexOf('\n', nextBreak + 1);
    return line;
  };
}
