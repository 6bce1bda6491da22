// The YAML parser takes seconds over 100,000 addresses. So the middle of each long run of them is folded into one word,
// which the parser places; the addresses then take that word's place. A run keeps its ends, for the parser to judge.

export interface Fold {
  /** Where its word is in the folded text. */
  readonly offset: number;
  /** The lines that this fold and all before it took out. */
  readonly linesTaken: number;
  readonly addresses: readonly { readonly text: string; readonly linesDown: number }[];
}

export const FOLD_WORD = 'folded';
const MIN_RUN = 32;

const HEX = String.raw`[\da-fA-F]`;
const IPV4 = String.raw`\d{1,3}(?:\.\d{1,3}){3}`;
const IPV6 = String.raw`${HEX}{0,4}:${HEX}{0,4}:[\da-fA-F:.]{0,40}`;
const RANGE = String.raw`(?:${IPV4}|${IPV6})(?:/\d{1,3})?`;
/** Unquoted, an address that ends in a colon would be a field's name. */
const ITEM = `("${RANGE}"|'${RANGE}'|${RANGE}(?<!:))`;
const FIELD = '(?:address: |"address": ?)';
const BREAKS = String.raw`(?:[ \t]{1,200}#[^\n]*|[ \t]{0,200})\n(?:[ \t]{0,200}(?:#[^\n]*)?\n){0,50}`;
const SPACE = String.raw`(?:${BREAKS})?[ \t]{0,200}`;

/** What may stand between two items. Its group is the same throughout a run: the indentation, or the form. */
const SEPARATORS = [
  `(,)${SPACE}`,
  `${BREAKS}( {0,200}- {1,8}${FIELD}?)`,
  String.raw`${SPACE}(\},)${SPACE}\{${SPACE}${FIELD}`,
  String.raw` ?\}${BREAKS}( {0,200}- \{ ?${FIELD})`,
].map((separator) => new RegExp(separator + ITEM, 'y'));

export function fold(text: string): { folded: string; folds: Fold[] } {
  const folds: Fold[] = [];
  const first = new RegExp(ITEM, 'g');
  let folded = '';
  let copiedTo = 0;
  let linesTaken = 0;
  while (first.test(text)) {
    const run = runFrom(text, first.lastIndex);
    first.lastIndex = run.at(-1)?.end ?? first.lastIndex;
    if (run.length < MIN_RUN) continue;
    run.pop();
    let linesDown = 0;
    const addresses = run.map(({ start, end }, index) => {
      if (index > 0) linesDown += breaksIn(text, run[index - 1].end, start);
      const isQuoted = text[start] === '"' || text[start] === "'";
      return { text: isQuoted ? text.slice(start + 1, end - 1) : text.slice(start, end), linesDown };
    });
    folded += text.slice(copiedTo, run[0].start);
    linesTaken += linesDown;
    folds.push({ offset: folded.length, linesTaken, addresses });
    folded += FOLD_WORD;
    copiedTo = run[run.length - 1].end;
  }
  return { folded: folded + text.slice(copiedTo), folds };
}

/** The items that follow the one which ends at `from`, all parted in the same way. */
function runFrom(text: string, from: number): { start: number; end: number }[] {
  const run: { start: number; end: number }[] = [];
  for (const separator of SEPARATORS) {
    separator.lastIndex = from;
    let match = separator.exec(text);
    const form = match?.[1];
    for (; match !== null && match[1] === form; match = separator.exec(text)) {
      run.push({ start: separator.lastIndex - match[2].length, end: separator.lastIndex });
    }
    if (run.length > 0) break;
  }
  return run;
}

function breaksIn(text: string, start: number, end: number): number {
  let count = 0;
  for (let at = start; at < end; at++) if (text[at] === '\n') count++;
  return count;
}
