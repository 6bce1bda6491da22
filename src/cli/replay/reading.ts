// What `replay` and `suggest` do alike: read logs behind a progress bar, and say what was odd about them.
import v8 from 'node:v8';
import { HeadgateError } from '../../errors.ts';
import type { LogOptions } from '../../replay/logs/index.ts';
import type { LogFacts } from '../../replay/traffic.ts';
import { type Context, UsageError } from '../command.ts';
import type { Terminal } from '../terminal.ts';
import type { LogFlags } from './log-flags.ts';
import { ProgressBar } from './progress.ts';
import { skippedText } from './words.ts';

/** Turns a mistake in a flag's value into bad usage. */
export function asUsage(error: unknown): unknown {
  return error instanceof HeadgateError && error.code === 'INVALID_CONFIG' ? new UsageError(error.message) : error;
}

/** Requests that have waited for their turn die old, and V8 would let them fill three times what is in use. */
function keepHeapTight(): void {
  // Bun has no V8, and throws.
  if (process.versions.bun === undefined) v8.setFlagsFromString('--heap-growing-percent=40');
}

export async function withLogs<Result>(
  paths: readonly string[],
  { format, field, timeZone, trustProxy, reorder }: LogFlags,
  context: Context,
  read: (options: LogOptions) => Promise<Result>,
): Promise<Result> {
  keepHeapTight();
  const bar = new ProgressBar(context.terminal.stderr, context.env);
  try {
    return await read({
      paths,
      format,
      fields: field,
      timeZone,
      trustProxy,
      reorder,
      stdin: paths.includes('-') ? (context.stdin as AsyncIterable<Uint8Array>) : undefined,
      onProgress: (readBytes, totalBytes) => bar.show(readBytes, totalBytes),
    });
  } catch (error) {
    throw asUsage(error);
  } finally {
    bar.clear();
  }
}

export function warnOfAll(terminal: Terminal, facts: LogFacts, warnings: readonly string[]): void {
  if (facts.skipped > 0) {
    const lines = facts.skippedLines.map(({ path, line, reason, text }) => `\n  ${path}:${line}: ${reason}: ${text}`);
    terminal.warn(skippedText(facts) + lines.join(''));
  }
  for (const warning of warnings) terminal.warn(warning);
}
