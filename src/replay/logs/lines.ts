import { MAX_LINE_BYTES } from './reasons.ts';

const LF = 0x0a;
const CR = 0x0d;
/** Enough of an endless line to show. */
const KEPT_BYTES = 400;

/** `'unended'` is a last line with no line end. Of one that is `'too long'`, the text is only the start. */
export type LineKind = 'whole' | 'unended' | 'too long';

/** Cuts bytes into lines. Each is decoded by itself, so that a slice of it never keeps a whole chunk alive. */
export class LineSplitter {
  private readonly onLine: (text: string, kind: LineKind) => void;
  private lineEnd: typeof LF | typeof CR | undefined;
  /** The start of a line whose end has not come, and how long it has grown. */
  private held: Buffer[] = [];
  private heldBytes = 0;

  constructor(onLine: (text: string, kind: LineKind) => void) {
    this.onLine = onLine;
  }

  push(chunk: Buffer): void {
    if (this.lineEnd === undefined) this.learnLineEnd(chunk);
    const lineEnd = this.lineEnd ?? LF;
    let start = 0;
    for (let end = chunk.indexOf(lineEnd); end >= 0; end = chunk.indexOf(lineEnd, start)) {
      if (this.heldBytes === 0 && end - start <= MAX_LINE_BYTES) {
        this.onLine(textOf(chunk, start, end), 'whole');
      } else {
        this.hold(chunk.subarray(start, end));
        this.release('whole');
      }
      start = end + 1;
    }
    if (start < chunk.length) this.hold(chunk.subarray(start));
  }

  end(): void {
    if (this.heldBytes > 0) this.release('unended');
  }

  /** Spreadsheets on the Mac can end lines with CR alone. */
  private learnLineEnd(chunk: Buffer): void {
    const followsCr = chunk.length > 0 && this.held.at(-1)?.at(-1) === CR;
    if (chunk.includes(LF)) this.lineEnd = LF;
    else if (followsCr || chunk.subarray(0, -1).includes(CR)) this.lineEnd = CR;
    if (followsCr && this.lineEnd === CR) this.release('whole');
  }

  private hold(piece: Buffer): void {
    if (this.heldBytes > MAX_LINE_BYTES) return;
    this.held.push(piece);
    this.heldBytes += piece.length;
    if (this.heldBytes > MAX_LINE_BYTES) this.held = [Buffer.concat(this.held, KEPT_BYTES)];
  }

  private release(kind: LineKind): void {
    const bytes = Buffer.concat(this.held);
    const isTooLong = this.heldBytes > MAX_LINE_BYTES;
    this.held = [];
    this.heldBytes = 0;
    this.onLine(textOf(bytes, 0, bytes.length), isTooLong ? 'too long' : kind);
  }
}

function textOf(bytes: Buffer, start: number, end: number): string {
  let last = end;
  while (last > start && bytes[last - 1] === CR) last--;
  const hasMark = bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf;
  return bytes.toString('utf8', hasMark ? start + 3 : start, last);
}
