// The frame of every stored value, and the means to read and write what is inside. docs/row-format.md has the format.

/** A value's bytes are not what was written. This is the one fault for which it is replaced. */
export const DAMAGED: unique symbol = Symbol('damaged');
/** A later release wrote it. */
export const NEWER: unique symbol = Symbol('newer');

const FORMAT_VERSION = 1;
/** `FF`, `H` and `R`, as the low bytes of a little-endian word whose last is the version. */
const MARK = 0x52_48_ff;
/** The mark and version, and the checksum. */
const FRAME_SIZE = 8;
const NUMBER_SIZE = 8;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** FNV-1a over words, of all that follows the frame. The shift lets a word's high bits reach the low ones. */
function checksumOf(view: DataView, size: number): number {
  let sum = 0x811c9dc5 ^ size;
  let at = FRAME_SIZE;
  for (; at + 4 <= size; at += 4) {
    sum = Math.imul(sum ^ view.getInt32(at, true), 0x01000193);
    sum ^= sum >>> 15;
  }
  for (; at < size; at++) sum = Math.imul(sum ^ view.getUint8(at), 0x01000193);
  return sum >>> 0;
}

/** Throws `DAMAGED` or `NEWER`. */
export class ByteReader {
  position = FRAME_SIZE;
  readonly bytes: Uint8Array;
  private readonly view: DataView;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const word = bytes.length < 4 ? 0 : this.view.getUint32(0, true);
    const version = (word & 0xff_ff_ff) === MARK ? word >>> 24 : 0;
    if (version > FORMAT_VERSION) throw NEWER;
    if (version === 0 || bytes.length < FRAME_SIZE) throw DAMAGED;
    if (this.view.getUint32(4, true) !== checksumOf(this.view, bytes.length)) throw DAMAGED;
  }

  get isAtEnd(): boolean {
    return this.position === this.bytes.length;
  }

  word(): number {
    return this.view.getUint32(this.skip(4), true);
  }

  number(): number {
    return this.view.getFloat64(this.skip(NUMBER_SIZE), true);
  }

  numbers(count: number): Float64Array {
    const at = this.skip(count * NUMBER_SIZE);
    const numbers = new Float64Array(count);
    for (let index = 0; index < count; index++) numbers[index] = this.view.getFloat64(at + index * NUMBER_SIZE, true);
    return numbers;
  }

  text(): string {
    const size = this.word();
    return size === 0 ? '' : decoder.decode(this.bytes.subarray(this.skip(size), this.position));
  }

  /** Returns where those bytes start. */
  private skip(size: number): number {
    if (this.position + size > this.bytes.length) throw DAMAGED;
    this.position += size;
    return this.position - size;
  }
}

const USUAL_SIZE = 4096;

/** Builds one value after another in the same room. */
export class ByteWriter {
  private room = new Uint8Array(USUAL_SIZE);
  private view = new DataView(this.room.buffer);
  private size = FRAME_SIZE;

  word(value: number): void {
    const at = this.reserve(4);
    this.view.setUint32(at, value, true);
  }

  number(value: number): void {
    const at = this.reserve(NUMBER_SIZE);
    this.view.setFloat64(at, value, true);
  }

  numbers(values: ArrayLike<number>): void {
    const at = this.reserve(values.length * NUMBER_SIZE);
    for (let index = 0; index < values.length; index++)
      this.view.setFloat64(at + index * NUMBER_SIZE, values[index], true);
  }

  /** It must be well formed, as JSON and ids are. */
  text(value: string): void {
    const at = this.reserve(4 + 3 * value.length);
    const size = value === '' ? 0 : encoder.encodeInto(value, this.room.subarray(at + 4)).written;
    this.view.setUint32(at, size, true);
    this.size = at + 4 + size;
  }

  raw(bytes: Uint8Array): void {
    const at = this.reserve(bytes.length);
    this.room.set(bytes, at);
  }

  /** Returns the value in bytes of its own, and starts the next. */
  finish(): Uint8Array {
    const { view, size } = this;
    view.setUint32(0, MARK + FORMAT_VERSION * 2 ** 24, true);
    view.setUint32(4, checksumOf(view, size), true);
    this.size = FRAME_SIZE;
    return this.room.slice(0, size);
  }

  private reserve(size: number): number {
    const at = this.size;
    this.size += size;
    if (this.size <= this.room.length) return at;
    const room = new Uint8Array(2 * this.size);
    room.set(this.room.subarray(0, at));
    this.room = room;
    this.view = new DataView(room.buffer);
    return at;
  }
}
