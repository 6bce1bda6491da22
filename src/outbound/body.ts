import { isRequestBound } from '../runtime.ts';

/** A body this small ends by itself, so a caller who only looks at the status holds no place. */
const READ_AHEAD_BYTES = 64 * 1024;

type Source = Pick<ReadableStreamDefaultReader<Uint8Array<ArrayBuffer>>, 'read' | 'cancel'>;

let dropped: FinalizationRegistry<ReadableStreamDefaultReader> | undefined;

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
  const relay = isByteStream(response.body) ? relayBytes : relayChunks;
  const reader = response.body.getReader();
  const ended = reader.closed.then(onEnd, onEnd);
  const body = relay(isRequestBound ? endingAfter(ended, reader) : reader);
  if (typeof FinalizationRegistry === 'function') {
    dropped ??= new FinalizationRegistry((source) => void source.cancel().catch(() => {}));
    dropped.register(body, reader);
  }
  // The constructor refuses statuses above 599 and status texts beyond Latin-1, which servers do send.
  const init = { status: Math.min(response.status, 599), headers: response.headers };
  return imitate(new Response(body, init), response);
}

/** Keeps the body's end back until `ended`. The caller's request may finish with the body, and take that work with it. */
function endingAfter(ended: Promise<void>, source: Source): Source {
  return {
    async read() {
      let isOver = true;
      try {
        const result = await source.read();
        isOver = result.done;
        return result;
      } finally {
        if (isOver) await ended;
      }
    },
    cancel: (reason) => source.cancel(reason).finally(() => ended),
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
function relayBytes(reader: Source): ReadableStream<Uint8Array> {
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
    { highWaterMark: READ_AHEAD_BYTES },
  );
}

function relayChunks(reader: Source): ReadableStream<Uint8Array> {
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const { done, value } = await reader.read();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: (reason) => reader.cancel(reason),
    },
    { highWaterMark: READ_AHEAD_BYTES, size: (chunk) => chunk.byteLength },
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
