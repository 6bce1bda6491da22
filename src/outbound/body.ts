/** A body this small ends by itself, so a caller who only looks at the status holds no place. */
const READ_AHEAD_BYTES = 64 * 1024;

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
export function watchBody(response: Response, onEnd: () => unknown): Response {
  if (!response.body) {
    onEnd();
    return response;
  }
  const relay = isByteStream(response.body) ? relayBytes : relayChunks;
  const reader = response.body.getReader();
  reader.closed.then(onEnd, onEnd);
  const body = relay(reader);
  if (typeof FinalizationRegistry === 'function') {
    dropped ??= new FinalizationRegistry((source) => void source.cancel().catch(() => {}));
    dropped.register(body, reader);
  }
  // The constructor refuses statuses above 599 and status texts beyond Latin-1, which servers do send.
  const init = { status: Math.min(response.status, 599), headers: response.headers };
  return imitate(new Response(body, init), response);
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
function relayBytes(reader: ReadableStreamDefaultReader<Uint8Array<ArrayBuffer>>): ReadableStream<Uint8Array> {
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

function relayChunks(reader: ReadableStreamDefaultReader<Uint8Array>): ReadableStream<Uint8Array> {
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
