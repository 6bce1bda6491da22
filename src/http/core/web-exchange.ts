// What the adapters over the standard Request and Response have in common.
import type { Decision, Permit } from '../../index.ts';
import { DENIED_BODY, DENIED_STATUS, JSON_TYPE, refusalBody, refusalStatus, retryAfter } from './refusal.ts';
import { type Report, writeReports } from './report.ts';

/** The part of an edge runtime's context that keeps work alive after the response. */
export interface Lifetime {
  waitUntil(work: Promise<unknown>): void;
}

/** Ends a permit with the response that its handler gave, or with `undefined` if the handler threw. */
export type Ending = (response: Response | undefined) => Response | undefined;

const HANDLER_ERROR_STATUS = 500;

/** Reading this far ahead sees the end of a one-piece body even if nobody reads the response. */
const READ_AHEAD_CHUNKS = 2;

/** Frees the place behind a body that was neither read nor cancelled, as when a middleware swaps the response. */
let dropped: FinalizationRegistry<Permit> | undefined;

export function refusalResponse(decision: Decision): Response {
  const headers = { 'Content-Type': JSON_TYPE };
  return new Response(JSON.stringify(refusalBody(decision)), { status: refusalStatus(decision), headers });
}

export function denialResponse(): Response {
  return new Response(JSON.stringify(DENIED_BODY), { status: DENIED_STATUS, headers: { 'Content-Type': JSON_TYPE } });
}

/** Returns `response` with the headers, or a copy if its own cannot be changed, as those from `fetch` cannot. */
export function withHeaders(response: Response, reports: readonly Report[], decision: Decision): Response {
  const write = (target: Response): Response => {
    const { headers } = target;
    writeReports({ setHeader: headers.set.bind(headers), removeHeader: headers.delete.bind(headers) }, reports);
    const seconds = retryAfter(decision);
    if (seconds !== undefined && !headers.has('Retry-After')) headers.set('Retry-After', seconds);
    return target;
  };
  try {
    return write(response);
  } catch {
    // An upgrade or a network error cannot be copied.
    return response.status < 200 ? response : write(new Response(response.body, response));
  }
}

/** Sees to it that a permit ends once: with its response's body, or as soon as the client leaves. */
export function watchEnding(
  request: Request,
  permit: Permit,
  finish: (status: number | undefined) => Promise<void>,
  lifetime: Lifetime | undefined,
): Ending {
  // Deno prints a warning when the signal is read. It cancels the body of a client that has left.
  const signal = 'Deno' in globalThis ? undefined : request.signal;
  let end!: (status?: number) => void;
  const abort = () => end();
  const finished = new Promise<number | undefined>((resolve) => {
    end = resolve;
  }).then((status) => {
    signal?.removeEventListener('abort', abort);
    return finish(status);
  });
  // Asked for now, since a runtime may drop the request's work the moment that its client leaves.
  lifetime?.waitUntil(finished);
  if (signal?.aborted) abort();
  else signal?.addEventListener('abort', abort);

  return (response) => {
    // The body of an answer to HEAD is dropped unread.
    if (!response?.body || response.body.locked || request.method === 'HEAD') {
      end(response?.status ?? HANDLER_ERROR_STATUS);
      return response;
    }
    const body = watchBody(response.body, (isWhole) => end(isWhole ? response.status : undefined));
    if (typeof FinalizationRegistry === 'function') {
      dropped ??= new FinalizationRegistry(release);
      dropped.register(body, permit);
    }
    return new Response(body, response);
  };
}

// Not a closure, which would keep the first request alive for good.
function release(permit: Permit): void {
  void permit.release();
}

function watchBody(body: ReadableStream<Uint8Array>, onEnd: (isWhole: boolean) => void): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        try {
          const chunk = await reader.read();
          if (!chunk.done) return controller.enqueue(chunk.value);
          onEnd(true);
          controller.close();
        } catch (error) {
          onEnd(false);
          throw error;
        }
      },
      cancel(reason) {
        onEnd(false);
        return reader.cancel(reason);
      },
    },
    { highWaterMark: READ_AHEAD_CHUNKS },
  );
}
