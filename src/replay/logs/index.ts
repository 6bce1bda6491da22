import type { Entry } from './entry.ts';
import { Merge } from './merge.ts';
import { settingsOf } from './options.ts';
import { OrderWindow } from './order.ts';
import { sourcesOf } from './sources.ts';
import { Tally } from './tally.ts';
import type { LoggedRequest, LogOptions, LogSummary } from './types.ts';

export { headerOf } from './entry.ts';
export * from './types.ts';

const MAX_BATCH_LENGTH = 4096;

/**
 * Reads access logs, and gives their requests to `onBatch` in order of time. A bad option is `INVALID_CONFIG`, and a
 * file that cannot be read or understood is `INVALID_ARGUMENT`.
 */
export async function readLogs(
  options: LogOptions,
  onBatch: (requests: LoggedRequest[]) => void | Promise<void>,
): Promise<LogSummary> {
  const settings = settingsOf(options);
  const tally = new Tally();
  const sources = await sourcesOf(options, tally);
  const hasPipe = sources.some(({ sizeBytes }) => sizeBytes === undefined);
  const totalBytes = hasPipe ? undefined : sources.reduce((sum, { sizeBytes = 0 }) => sum + sizeBytes, 0);
  // A log that is still being written grows past the size that it had.
  tally.onBytes = (readBytes) => options.onProgress?.(Math.min(readBytes, totalBytes ?? Infinity), totalBytes);

  const merge = new Merge(sources, settings, tally);
  const window = new OrderWindow(settings.reorderLines, (entry, skip) =>
    tally.skip(skip, merge.nameOf(entry), entry.line, () => `${new Date(entry.timeMs).toISOString()} ${entry.address}`),
  );

  async function deliver(entries: Entry[]): Promise<void> {
    for (let at = 0; at < entries.length; at += MAX_BATCH_LENGTH) {
      const batch = entries.slice(at, at + MAX_BATCH_LENGTH);
      tally.addRequests(batch);
      await onBatch(batch);
    }
  }

  try {
    await merge.start();
    for (let entries = await merge.next(); entries !== undefined; entries = await merge.next()) {
      await deliver(window.add(entries));
    }
    await deliver(window.end());
  } finally {
    await merge.close();
  }
  return tally.summary(settings);
}
