import { isRequestBound } from '../runtime.ts';

/** A body this small ends by itself, so a caller who only looks at the status holds no place. */
export const READ_AHEAD_BYTES = 64 * 1024;

export type Body = ReadableStream<Uint8Array<ArrayBuffer>>;
type Reader = ReadableStreamDefaultReader<Uint8Array<ArrayBuffer>>;
export type Source = Pick<Reader, 'read' | 'cancel'>;

let dropped: FinalizationRegistry<Source> | undefined;

/** Frees the connection or the buffer behind a body that nobody will read. */
export async function discardBody(message: Request | Response | undefined): Promise<void> {
  try {
    await message?.body?.cancel();
  } catch {
    // It was already read, or it broke: either way it holds nothing.
  }
}

/** The same response, calling `onEnd` once its body has ended, broken, been cancelled or been garbage-collected. */
export async function watchBody(response: Response, onEnd: () => Promise<void>): Promise<Response> {
  if (!response.body) {
    const ended = onEnd();
    if (isRequestBound) await ended;
    return response;
  }
  const body = relay(response.body, READ_AHEAD_BYTES, (reader) => {
    const ended = reader.closed.then(onEnd, onEnd);
    // The caller's request may finish with the body, and take that work with it.
    return isRequestBound ? endingAfter(() => ended, reader) : reader;
  });
  return withBody(response, body);
}

/** A stream of what `through` makes of `body`. If it is garbage-collected, that source is cancelled. */
export function relay(body: Body, readAheadBytes: number, through: (reader: Reader) => Source): Body {
  const streamOf = isByteStream(body) ? relayBytes : relayChunks;
  const source = through(body.getReader());
  const stream = streamOf(source, readAheadBytes);
  if (typeof FinalizationRegistry === 'function') {
    dropped ??= new FinalizationRegistry(cancelQuietly);
    dropped.register(stream, source);
  }
  return stream;
}

function cancelQuietly(source: Source): void {
  source.cancel().catch(() => {});
}

/** A response like `original` in all but its body. */
export function withBody(original: Response, body: Body): Response {
  // The constructor refuses statuses above 599 and status texts beyond Latin-1, which servers do send.
  const init = { status: Math.min(original.status, 599), headers: original.headers };
  return imitate(new Response(body, init), original);
}

/** Keeps the body's end back until `finish` is done, however it ends. */
export function endingAfter(finish: () => Promise<unknown>, source: Source): Source {
  return {
    async read() {
      let isOver = true;
      try {
        const result = await source.read();
        isOver = result.done;
        return result;
      } finally {
        if (isOver) await finish();
      }
    },
    cancel: (reason) => source.cancel(reason).finally(finish),
  };
}

function isByteStream(body: ReadableStream): boolean {
  try {
    body.getReader({ mode: 'byob' }).releaseLock();
    return true;
  } catch {
    return false;
  }
}

/** Lets a reader bring its own buffer. It takes over each chunk's memory, which only a byte stream gives away. */
function relayBytes(reader: Source, readAheadBytes: number): Body {
  return new ReadableStream(
    {
      type: 'bytes',
      async pull(controller) {
        const { done, value } = await reader.read();
        if (!done) return controller.enqueue(value);
        controller.close();
        // Closing alone leaves such a reader waiting.
        controller.byobRequest?.respond(0);
      },
      cancel: (reason) => reader.cancel(reason),
    },
    { highWaterMark: readAheadBytes },
  ) as Body;
}

function relayChunks(reader: Source, readAheadBytes: number): Body {
  return new ReadableStream<Uint8Array<ArrayBuffer>>(
    {
      async pull(controller) {
        const { done, value } = await reader.read();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: (reason) => reader.cancel(reason),
    },
    { highWaterMark: readAheadBytes, size: (chunk) => chunk.byteLength },
  );
}

/** Gives `copy`, and its clones, what only `fetch` can set on a response. */
function imitate(copy: Response, original: Response): Response {
  const clone = copy.clone.bind(copy);
  return Object.defineProperties(copy, {
    url: { value: original.url },
    redirected: { value: original.redirected },
    type: { value: original.type },
    status: { value: original.status },
    statusText: { value: original.statusText },
    clone: { value: () => imitate(clone(), original) },
  });
}
