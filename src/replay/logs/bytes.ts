// A log's bytes as UTF-8, however it was packed.

import { createGunzip } from 'node:zlib';
import { HeadgateError } from '../../errors.ts';

export type Chunks = AsyncIterable<Buffer>;

/** Gzip packs up to 1,000 to 1, so this bounds what one step can unpack. */
const GZIP_STEP_BYTES = 8 * 1024;
const SIGNATURE_BYTES = 4;

/** The first bytes of what is not read here, and the command that unpacks it. */
const OTHER_PACKINGS = [
  { signature: '28b52ffd', name: 'zstd', command: 'zstd -dc' },
  { signature: '425a6839', name: 'bzip2', command: 'bzip2 -dc' },
  { signature: 'fd377a58', name: 'xz', command: 'xz -dc' },
  { signature: '504b0304', name: 'zip', command: 'unzip -p' },
];

/** `warn` gets the rest of a sentence that begins with the log's name. */
export async function* unpacked(raw: Chunks, name: string, warn: (problem: string) => void): AsyncGenerator<Buffer> {
  let [signature, chunks] = await withSignature(raw);
  if (signature.startsWith('1f8b')) [signature, chunks] = await withSignature(gunzipped(chunks, warn));
  const packing = OTHER_PACKINGS.find((each) => each.signature === signature);
  if (packing !== undefined) {
    throw new HeadgateError(
      'INVALID_ARGUMENT',
      `${name} is packed with ${packing.name}, but only gzip is read. Pipe it in through ${packing.command}, ` +
        'and give - as the log.',
    );
  }
  if (!/^(?:fffe|feff)/.test(signature)) return yield* chunks;
  const decoder = new TextDecoder(signature.startsWith('fffe') ? 'utf-16le' : 'utf-16be');
  for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
}

/** The first bytes in hex, and all the chunks still. */
async function withSignature(raw: Chunks): Promise<[signature: string, chunks: Chunks]> {
  const [start, chunks] = await withStart(raw, SIGNATURE_BYTES);
  return [start.toString('hex'), chunks];
}

/** The first bytes, and all the chunks still. The first chunk holds all of those bytes. */
export async function withStart(chunks: Chunks, bytes: number): Promise<[start: Buffer, chunks: Chunks]> {
  const iterator = chunks[Symbol.asyncIterator]();
  let start = Buffer.alloc(0);
  while (start.length < bytes) {
    const { done, value } = await iterator.next();
    if (done) break;
    start = Buffer.concat([start, value]);
  }
  async function* all(): AsyncGenerator<Buffer> {
    yield start;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return [start.subarray(0, bytes), all()];
}

/** Fed by hand, since a stream that fails drops what it has unpacked but not yet given. */
async function* gunzipped(chunks: Chunks, warn: (problem: string) => void): AsyncGenerator<Buffer> {
  const gunzip = createGunzip({ chunkSize: 64 * 1024 });
  const output: Buffer[] = [];
  let failure: NodeJS.ErrnoException | undefined;
  let wake = (): void => {};
  gunzip.on('data', (chunk: Buffer) => output.push(chunk));
  gunzip.on('error', (error) => {
    failure = error;
  });
  gunzip.on('close', () => wake());
  const step = (input?: Buffer): Promise<void> =>
    new Promise((resolve) => {
      wake = resolve;
      if (gunzip.closed) resolve();
      else if (input === undefined) gunzip.end();
      else gunzip.write(input, () => resolve());
    });

  try {
    for await (const chunk of chunks) {
      for (let at = 0; at < chunk.length && !gunzip.destroyed; at += GZIP_STEP_BYTES) {
        await step(chunk.subarray(at, at + GZIP_STEP_BYTES));
        yield* output.splice(0);
      }
      if (gunzip.destroyed) break;
    }
    await step();
    yield* output;
  } finally {
    gunzip.destroy();
  }
  if (failure === undefined) return;
  const problem = failure.code === 'Z_BUF_ERROR' ? 'cut short' : `damaged (${failure.message})`;
  warn(`is gzip that is ${problem}, so only the part before that was read.`);
}
