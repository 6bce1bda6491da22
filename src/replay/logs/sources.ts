import { type BigIntStats, createReadStream } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { HeadgateError } from '../../errors.ts';
import type { Tally } from './tally.ts';
import type { LogOptions } from './types.ts';

/** A file, a pipe or standard input. */
export interface Source {
  /** For a person. */
  name: string;
  /** Only a file has one, and only a file can be read twice. */
  sizeBytes: number | undefined;
  open(): AsyncIterable<Uint8Array>;
}

const MANY_FILES = 50;

const PROBLEMS: Record<string, string> = {
  ENOENT: 'there is no such file. Check the path.',
  EACCES: 'permission is denied. Pipe it in through sudo cat, and give - as the log.',
  EMFILE: 'too many files are open. Raise the limit with ulimit -n.',
};

/** Looks at every path before any is read, so that a mistake shows at once. */
export async function sourcesOf({ paths, stdin }: LogOptions, tally: Tally): Promise<Source[]> {
  const sources = new Map<string, Source>();
  // Every file may be open at once, each with a chunk in hand and one read ahead.
  const highWaterMark = (paths.length > MANY_FILES ? 16 : 64) * 1024;
  for (const path of paths) {
    const stats = path === '-' ? undefined : await statsOf(path);
    const identity = stats?.ino ? `${stats.dev}:${stats.ino}` : path;
    const name = stats === undefined ? 'standard input' : path;
    if (sources.has(identity)) {
      tally.warn(`${name} was given twice, and is read once.`);
      continue;
    }
    sources.set(identity, {
      name,
      sizeBytes: stats?.isFile() ? Number(stats.size) : undefined,
      open() {
        if (stats === undefined) return stdin ?? process.stdin;
        return stats.isFile() ? createReadStream(path, { highWaterMark }) : chunksOfPipe(path, highWaterMark);
      },
    });
  }
  return [...sources.values()];
}

/** Reads only when asked. A read cannot be cancelled, so one made ahead would hold up an error while the writer stalls. */
async function* chunksOfPipe(path: string, chunkBytes: number): AsyncGenerator<Buffer> {
  const pipe = await open(path);
  const buffer = Buffer.alloc(chunkBytes);
  try {
    for (;;) {
      const { bytesRead } = await pipe.read(buffer, 0, chunkBytes);
      if (bytesRead === 0) return;
      yield Buffer.from(buffer.subarray(0, bytesRead));
    }
  } finally {
    await pipe.close();
  }
}

async function statsOf(path: string): Promise<BigIntStats> {
  const stats = await stat(path, { bigint: true }).catch((error) => {
    throw unreadable(path, error);
  });
  if (!stats.isDirectory()) return stats;
  throw new HeadgateError(
    'INVALID_ARGUMENT',
    `${path} is a folder. Name the logs in it, as in ${path.replace(/\/?$/, '/')}access.log*.`,
  );
}

export function unreadable(name: string, cause: unknown): HeadgateError {
  const { code = '', message } = cause as NodeJS.ErrnoException;
  return new HeadgateError('INVALID_ARGUMENT', `Cannot read ${name}: ${PROBLEMS[code] ?? message}`, { cause });
}
