// Runs the YAML parser within bounds. JSON is YAML too, so its mistakes get lines in the same way.
import { Composer, type Document, Lexer, LineCounter, Parser, type YAMLError } from 'yaml';
import type { Fold } from './fold.ts';
import { MAX_DEPTH, TOO_DEEP, Unreadable } from './tree.ts';

/** Each takes the parser some hundreds of bytes. */
const MAX_TOKENS = 2_000_000;
const TOO_INTRICATE =
  'A policy may have at most 2,000,000 words and marks, long lists of addresses aside. Write fewer.';

const QUOTE = 'Put the value in quotes.';
const CUT = 'Is the file cut short, or a bracket or quote left open?';
const INDENT = 'Line it up with the lines that it belongs with.';

const ADVICE: Partial<Record<YAMLError['code'], string>> = {
  TAB_AS_INDENT: 'Indent with spaces.',
  BAD_INDENT: `${INDENT} ${CUT}`,
  BLOCK_AS_IMPLICIT_KEY: `${INDENT} If a value has ': ' in it or ends in ':', put it in quotes.`,
  MULTILINE_IMPLICIT_KEY: 'Write name: value, with a space after the colon.',
  MISSING_CHAR: `Look for a missing colon, comma or dash. ${CUT}`,
  UNEXPECTED_TOKEN: 'If a value has { or [ in it, put it in quotes. If not, check the brackets and the indentation.',
  BAD_SCALAR_START: QUOTE,
  BAD_ALIAS: `If * is meant as text, put it in quotes: '*'.`,
  TAG_RESOLVE_FAILED: 'If ! is meant as text, put the value in quotes. To turn a match round, write not.',
  BAD_DQ_ESCAPE: 'Use single quotes around a backslash.',
};

export interface Syntax {
  readonly document: Document.Parsed;
  readonly mistakes: readonly { readonly line: number; readonly message: string }[];
  /** The line in the file, for a place in the folded text. */
  lineAt(offset: number): number;
}

export function parseSyntax(text: string, folds: readonly Fold[]): Syntax {
  const lines = new LineCounter();
  lines.addNewLine(0);
  const lineAt = (offset: number) => lines.linePos(offset).line + linesTakenBefore(offset, folds);
  const parser = new Parser(lines.addNewLine);

  function* tokens() {
    let count = 0;
    for (const lexeme of new Lexer().lex(text)) {
      yield* parser.next(lexeme);
      // Beside the levels, its stack has the document and the value being read.
      if (parser.stack.length > MAX_DEPTH + 2) throw new Unreadable(TOO_DEEP, lineAt(parser.offset - 1));
      if (++count > MAX_TOKENS) throw new Unreadable(TOO_INTRICATE);
    }
    yield* parser.end();
  }

  // Its own search for repeated names takes quadratic time. Under YAML 1.1, `1:30` would be a number.
  const composer = new Composer({ uniqueKeys: false, schema: 'core', merge: false, resolveKnownTags: false });
  const [document, ...others] = composer.compose(tokens(), true, text.length);
  const problems = [...document.errors, ...document.warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED')];
  // Tabs bring a train of other errors, which would hide the cause.
  const tabs = problems.filter(({ code }) => code === 'TAB_AS_INDENT');
  // After a token that it did not expect, the parser has lost its place and blames every line.
  const lostAt = problems.findIndex(({ code }) => code === 'UNEXPECTED_TOKEN');
  const causes = lostAt < 0 ? problems : problems.slice(0, lostAt + 1);
  const found = (tabs.length > 0 ? tabs : causes).map(({ pos, code, message }) => ({
    line: lineAt(Math.min(pos[0], text.length - 1)),
    message: `This is not valid YAML or JSON: ${message.slice(0, 200)}. ${ADVICE[code] ?? INDENT}`,
  }));
  // Further errors on a line follow from its first.
  const mistakes = found.filter(({ line }, index) => line !== found[index - 1]?.line);
  const second = others.find(({ contents, errors }) => errors.length > 0 || contents?.range[0] !== contents?.range[1]);
  if (second) mistakes.push({ line: lineAt(second.range[0]), message: 'A second document starts here. Keep one.' });
  return { document, mistakes, lineAt };
}

function linesTakenBefore(offset: number, folds: readonly Fold[]): number {
  let [low, high] = [0, folds.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (folds[middle].offset < offset) low = middle + 1;
    else high = middle;
  }
  return low === 0 ? 0 : folds[low - 1].linesTaken;
}
