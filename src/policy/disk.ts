// Reading a policy's file. Node's modules are fetched only here, so that the entry loads on runtimes without them.
import type { Stats } from 'node:fs';
import { configError } from '../http/core/options.ts';
import { kindOnly } from '../limits/check.ts';
import { escapeUnprintable } from '../limits/printable.ts';
import { plainText } from './reading/plain-text.ts';
import { MAX_TEXT_LENGTH, TOO_LONG } from './reading/tree.ts';

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file. Check the path, or write one with npx headgate init',
  EACCES: 'this process may not read it',
  EISDIR: 'it is a folder. Name the file in it',
};

function builtin<Name extends 'node:fs' | 'node:path'>(name: Name) {
  // Read off globalThis, since the bare name fails a Next.js build.
  const { process } = globalThis as Partial<typeof globalThis>;
  try {
    const found = process?.getBuiltinModule(name);
    if (found) return found;
  } catch {
    // It is missing, or only throws.
  }
  throw configError(
    'loadPolicy needs a runtime with files, such as Node 20.19 or 22.3 and later. Use parsePolicy(text).',
  );
}

export class Disk {
  /** As the user wrote it. */
  readonly name: string;
  readonly #fs = builtin('node:fs');
  readonly #path: string | URL;

  constructor(path: string | URL) {
    const isText = typeof path === 'string' && path !== '';
    if (!isText && !(path instanceof URL)) {
      throw configError(`loadPolicy takes a file's path, such as 'headgate.yaml', but got ${kindOnly(path)}.`);
    }
    if (isText && path.includes('\n')) throw configError("loadPolicy takes a file's path. For text, use parsePolicy.");
    this.name = escapeUnprintable(String(path));
    // The working folder may change. Links are followed anew each time, since they may be swapped.
    this.#path = isText ? builtin('node:path').resolve(path) : path;
  }

  /** Text that changes whenever the file does, or a link on the way to it. */
  stamp(): string {
    try {
      return stampOf(this.#fs.statSync(this.#path));
    } catch {
      return 'unreadable';
    }
  }

  /** The same, without holding up the process if the disk is slow. */
  stampLater(): Promise<string> {
    return this.#fs.promises.stat(this.#path).then(stampOf, () => 'unreadable');
  }

  read(): string {
    try {
      return plainText(decode(this.#readBytes()));
    } catch (error) {
      const { code = '', message } = error as NodeJS.ErrnoException;
      throw configError(
        `The policy ${this.name} cannot be read: ${REASONS[code] ?? escapeUnprintable(message).replace(/\.$/, '')}.`,
      );
    }
  }

  /** In pieces, since a pipe or a device tells no size, and may have no end. */
  #readBytes(): Uint8Array {
    const descriptor = this.#fs.openSync(this.#path, 'r');
    try {
      let bytes = new Uint8Array(1 << 16);
      let length = 0;
      for (;;) {
        const count = this.#fs.readSync(descriptor, bytes, length, bytes.length - length, null);
        if (count === 0) return bytes.subarray(0, length);
        length += count;
        if (length > MAX_TEXT_LENGTH) throw new Error(`it is too large. ${TOO_LONG}`);
        if (length < bytes.length) continue;
        const larger = new Uint8Array(4 * length);
        larger.set(bytes);
        bytes = larger;
      }
    } finally {
      this.#fs.closeSync(descriptor);
    }
  }
}

const stampOf = ({ dev, ino, size, mtimeMs, ctimeMs }: Stats): string => `${dev} ${ino} ${size} ${mtimeMs} ${ctimeMs}`;

/** As YAML specifies: UTF-16 shows in a byte-order mark, or in the zero byte of the first character. */
function decode(bytes: Uint8Array): string {
  const [first, second] = bytes;
  const isBigEndian = (first === 0xfe && second === 0xff) || (first === 0 && second > 0);
  const isLittleEndian = (first === 0xff && second === 0xfe) || (first > 0 && second === 0);
  return new TextDecoder(isBigEndian ? 'utf-16be' : isLittleEndian ? 'utf-16le' : 'utf-8').decode(bytes);
}
