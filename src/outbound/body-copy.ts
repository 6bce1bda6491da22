import { HeadgateError } from '../errors.ts';
import type { Body, Source } from './body.ts';

/** The caller never waits for the copy's reader, so this bounds what is kept for a slow one. */
const MAX_UNREAD_BYTES = 16 * 2 ** 20;

/** A second stream of the bytes that a caller reads. Unlike a `tee`, it never pulls, and never keeps upstream open. */
export class BodyCopy {
  readonly stream: Body;
  /** Why it ended before the body did, if it did. */
  failure: 'cut short' | 'too slow' | undefined;
  /** `undefined` once it takes no more bytes. */
  #controller: ReadableStreamDefaultController<Uint8Array<ArrayBuffer>> | undefined;
  #isWhole = false;

  constructor() {
    this.stream = new ReadableStream<Uint8Array<ArrayBuffer>>(
      {
        start: (controller) => {
          this.#controller = controller;
        },
        cancel: () => {
          this.#controller = undefined;
        },
      },
      { highWaterMark: MAX_UNREAD_BYTES, size: (chunk) => chunk.byteLength },
    );
  }

  /** The same source, with all that is read from it copied here. */
  tap(source: Source): Source {
    return {
      read: async () => {
        const result = await source.read();
        if (result.done) this.#close();
        else this.#add(result.value);
        return result;
      },
      cancel: (reason) => {
        this.cutShort(new DOMException('The response was cancelled.', 'AbortError'));
        return source.cancel(reason);
      },
    };
  }

  /** Fails the copy's reader, which would otherwise take a part of the body for the whole. */
  cutShort(reason: unknown): void {
    if (this.#isWhole) return;
    this.failure ??= 'cut short';
    this.stop(reason);
  }

  /** Drops what is unread, and takes no more. */
  stop(reason: unknown): void {
    this.#controller?.error(reason);
    this.#controller = undefined;
  }

  #add(chunk: Uint8Array): void {
    if (!this.#controller) return;
    if ((this.#controller.desiredSize ?? 0) > 0) {
      // Its own bytes, since the caller may change these or take over their memory.
      this.#controller.enqueue(new Uint8Array(chunk));
      return;
    }
    this.failure = 'too slow';
    this.stop(new HeadgateError('INVALID_ARGUMENT', 'It fell 16 MiB behind the caller. Read the body as it comes.'));
  }

  #close(): void {
    this.#isWhole = true;
    this.#controller?.close();
    this.#controller = undefined;
  }
}
