// Corrects a request's charge to what the user's `settle` finds in a copy of the response.

import { HeadgateError } from '../errors.ts';
import type { Cost, Permit } from '../limiter/types.ts';
import { describe } from '../limits/check.ts';
import { afterMs, cancelTimer, isRequestBound } from '../runtime.ts';
import { warnOnce } from '../warn.ts';
import { endingAfter, READ_AHEAD_BYTES, relay, withBody } from './body.ts';
import { BodyCopy } from './body-copy.ts';

/** How long a place outlasts its body for the sake of the cost, so that the next waiter is judged on the real one. */
const COST_GRACE_MS = 100;

export interface Settling {
  readonly limiterName: string;
  readonly permit: Permit;
  readonly holdsPlace: boolean;
  findCost(copy: Response): Promise<unknown>;
}

/** The response for the caller. Nothing that `findCost` does can reach it. */
export async function settleFromBody(response: Response, settling: Settling): Promise<Response> {
  if (!response.body) {
    const finish = correct(settling, costIn(response.clone(), undefined, settling), Promise.resolve());
    await finish();
    return response;
  }
  const copy = new BodyCopy();
  let upstreamEnded!: Promise<void>;
  // As without `settle`, a small body that nobody reads must free its place. On workerd none goes unread.
  const readAheadBytes = settling.holdsPlace && !isRequestBound ? READ_AHEAD_BYTES : 0;
  const upstream = relay(response.body, readAheadBytes, (reader) => {
    upstreamEnded = reader.closed.catch((error) => copy.cutShort(error));
    return reader;
  });
  const finish = correct(settling, costIn(withBody(response, copy.stream), copy, settling), upstreamEnded);
  const body = relay(upstream, 0, (reader) => endingAfter(finish, copy.tap(reader)));
  return withBody(response, body);
}

/** The real cost, or `undefined` to keep the estimate. Never rejects. */
async function costIn(response: Response, copy: BodyCopy | undefined, settling: Settling): Promise<unknown> {
  try {
    const cost = await settling.findCost(response);
    return copy?.failure ? undefined : (cost ?? undefined);
  } catch (error) {
    if (copy?.failure !== 'cut short') warn(settling, error);
    return undefined;
  } finally {
    copy?.stop(new TypeError('The copy of a response can be read only until settle returns.'));
  }
}

/** Settles and releases, each when it is due. Returns what the end of the caller's body must wait for. */
function correct(settling: Settling, found: Promise<unknown>, upstreamEnded: Promise<void>): () => Promise<unknown> {
  const { permit, holdsPlace } = settling;
  const settled = found
    .then(async (cost) => {
      if (cost === undefined) return;
      // Settling frees the place too.
      if (holdsPlace) await upstreamEnded;
      await permit.settle(cost as Cost);
    })
    .catch((error) => warn(settling, error));
  const release = async (): Promise<void> => {
    if (await isDoneWithin(COST_GRACE_MS, found)) await settled;
    await permit.release();
  };
  const released = holdsPlace || isRequestBound ? upstreamEnded.then(release).catch(() => {}) : undefined;
  // A caller may quit as soon as it has the body. One tick lets a prompt correction leave for the store before that;
  // on workerd, which drops a finished request's work, it must also arrive.
  return async () => (isRequestBound ? released : isDoneWithin(0, settled));
}

function isDoneWithin(ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = afterMs(ms, () => resolve(false));
    void work.then(() => {
      cancelTimer(timer);
      resolve(true);
    });
  });
}

function warn({ limiterName }: Settling, error: unknown): void {
  // Another's message may quote the body, so it is shortened and escaped.
  const problem = error instanceof HeadgateError ? error.message : describe((error as Error | null)?.message ?? error);
  warnOnce(
    `settle ${limiterName}`,
    `throttledFetch's settle failed on limiter ${describe(limiterName)}, so the estimate stays. ${problem}`,
  );
}
