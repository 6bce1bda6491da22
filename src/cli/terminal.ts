// Results go to standard output, and all else to standard error.
import type { Environment } from './command.ts';
import { printable } from './text.ts';

export type Stream = NodeJS.WritableStream & { isTTY?: boolean; columns?: number };

export type Style = Record<keyof typeof STYLE_CODES, (text: string) => string>;

const STYLE_CODES = { bold: [1, 22], dim: [2, 22], red: [31, 39], green: [32, 39], yellow: [33, 39] } as const;
const COLUMNS_IN_A_PIPE = 100;

function styleFor(stream: Stream, env: Environment): Style {
  const hasColour = stream.isTTY === true && !env.NO_COLOR && env.TERM !== 'dumb';
  return Object.fromEntries(
    Object.entries(STYLE_CODES).map(([name, [on, off]]) => [
      name,
      (text: string) => (hasColour ? `\x1b[${on}m${text}\x1b[${off}m` : text),
    ]),
  ) as Style;
}

const printableLines = (text: string): string => text.split('\n').map(printable).join('\n');

/** JSON that is safe on a terminal too. `Infinity` becomes `null`. */
export function jsonText(value: unknown, indent = 2): string {
  return printableLines(JSON.stringify(value, undefined, indent));
}

export class Terminal {
  readonly stdout: Stream;
  readonly stderr: Stream;
  /** For standard output. */
  readonly style: Style;
  readonly #noteStyle: Style;

  constructor(stdout: Stream, stderr: Stream, env: Environment) {
    this.stdout = stdout;
    this.stderr = stderr;
    this.style = styleFor(stdout, env);
    this.#noteStyle = styleFor(stderr, env);
  }

  get columns(): number {
    return this.stdout.columns || COLUMNS_IN_A_PIPE;
  }

  /** Resolves once the line is written. It escapes nothing: pass text from outside through `printable`. */
  print(line = ''): Promise<void> {
    return new Promise((resolve) => this.stdout.write(`${line}\n`, () => resolve()));
  }

  json(value: unknown): Promise<void> {
    return this.print(jsonText(value));
  }

  note(text: string): void {
    this.stderr.write(`${printableLines(text)}\n`);
  }

  warn(text: string): void {
    this.stderr.write(`${this.#noteStyle.yellow('warning:')} ${printableLines(text)}\n`);
  }

  error(text: string): void {
    this.stderr.write(`${this.#noteStyle.red('error:')} ${printableLines(text)}\n`);
  }
}
