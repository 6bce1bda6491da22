// Exports are often one JSON array, or indented objects. This gives each object a line, without holding any.

import { type Chunks, withStart } from './bytes.ts';
import { MAX_LINE_BYTES } from './reasons.ts';

const START_BYTES = 64;
const INDENTED_OR_ARRAY = /^\s*(?:(?:\[\s*)?\{[ \t\r]*\n|\[ *\{ *")/;
const BOM = Buffer.from('\ufeff');
const [LF, CR, SPACE, QUOTE, BACKSLASH, OPEN, CLOSE] = Buffer.from('\n\r "\\{}');
const BETWEEN_OBJECTS = new Set(Buffer.from(' \t\r[],'));

/** Any other log is passed on as it is. */
export async function* objectPerLine(text: Chunks): AsyncGenerator<Buffer> {
  const [start, chunks] = await withStart(text, START_BYTES);
  if (!INDENTED_OR_ARRAY.test(start.toString())) return yield* chunks;
  const joiner = new ObjectJoiner();
  let from = start.subarray(0, BOM.length).equals(BOM) ? BOM.length : 0;
  for await (const chunk of chunks) {
    yield joiner.join(chunk.subarray(from));
    from = 0;
  }
}

/** Line ends within an object move to after it, so that it keeps the number of its first line. */
class ObjectJoiner {
  private place: 'between' | 'after object' | 'object' | 'string' | 'escape' | 'other text' = 'between';
  private depth = 0;
  private owedLineEnds = 0;

  join(chunk: Buffer): Buffer {
    // No byte brings more than one line end with it.
    const joined = Buffer.allocUnsafe(2 * chunk.length + this.owedLineEnds);
    let length = 0;
    for (const byte of chunk) {
      const kept = this.take(byte);
      if (kept !== undefined) joined[length++] = kept;
      if (this.depth > 0) continue;
      for (; this.owedLineEnds > 0; this.owedLineEnds--) joined[length++] = LF;
    }
    return joined.subarray(0, length);
  }

  /** What to write for a byte, if anything. */
  private take(byte: number): number | undefined {
    const { place } = this;
    if (place === 'object') return this.takeInObject(byte);
    if (byte === LF) {
      // No string holds a line end, so an object that was cut in one takes no more with it.
      this.place = 'between';
      this.depth = 0;
      return place === 'after object' ? undefined : LF;
    }
    if (place === 'escape') this.place = 'string';
    else if (place === 'string') this.place = byte === BACKSLASH ? 'escape' : byte === QUOTE ? 'object' : place;
    else if (place !== 'other text') {
      if (BETWEEN_OBJECTS.has(byte)) return undefined;
      this.place = byte === OPEN ? 'object' : 'other text';
      this.depth = byte === OPEN ? 1 : 0;
    }
    return byte;
  }

  private takeInObject(byte: number): number {
    if (byte === QUOTE) this.place = 'string';
    else if (byte === OPEN) this.depth++;
    else if (byte === LF && this.owedLineEnds < MAX_LINE_BYTES) this.owedLineEnds++;
    else if (byte === CLOSE && --this.depth === 0) {
      this.place = 'after object';
      this.owedLineEnds++;
    }
    return byte === LF || byte === CR ? SPACE : byte;
  }
}
