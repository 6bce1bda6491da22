// What every subcommand is given, and how it fails.
import type { Terminal } from './terminal.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Context {
  readonly terminal: Terminal;
  readonly env: Environment;
  readonly stdin: NodeJS.ReadableStream & { isTTY?: boolean };
  /** The folder whose project is searched first for a store's client. */
  readonly cwd: string;
  readonly signals: { on(signal: NodeJS.Signals, listener: () => void): unknown };
}

/** A failure or bad input: exit status 1. */
export class Failure extends Error {}

/** Arguments that make no sense together: exit status 2. */
export class UsageError extends Error {}

/** The end of a subcommand's help. */
export function examples(lines: readonly string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}
