// What differs between JavaScript runtimes, and the timers that our own housekeeping runs on.

/** On workerd a timer, a fetch or a pending promise belongs to one request and ends with it. */
export const isRequestBound: boolean =
  'WebSocketPair' in globalThis ||
  (globalThis as { navigator?: { userAgent?: string } }).navigator?.userAgent === 'Cloudflare-Workers';

// Taken at load, so that a test runner's fake timers stop neither the clean-up nor the talk with Redis.
const { setTimeout: realSetTimeout, clearTimeout: realClearTimeout, performance: realPerformance } = globalThis;
// Read off globalThis, since the bare name fails a Next.js build.
let realSetImmediate: ((task: () => void) => unknown) | undefined = globalThis.setImmediate;

/** A timer that is set for longer fires at once. */
export const MAX_TIMER_MS: number = 2 ** 31 - 1;

export const monotonicMs: () => number = realPerformance.now.bind(realPerformance);

export function afterMs(delayMs: number, task: () => void): unknown {
  return realSetTimeout(task, delayMs);
}

export function cancelTimer(timer: unknown): void {
  realClearTimeout(timer as number);
}

export function sleep(delayMs: number): Promise<void> {
  return new Promise((resolve) => afterMs(delayMs, resolve));
}

/** Runs `task` once this turn of the event loop has handled its I/O, or at once where a runtime cannot tell. */
export function afterIo(task: () => void): void {
  try {
    realSetImmediate?.(task);
  } catch {
    // The Edge runtime of Next.js has one that only throws.
    realSetImmediate = undefined;
  }
  if (!realSetImmediate) task();
}

/** Lets the process exit though the timer is pending. */
export function unref(timer: unknown): void {
  if (typeof timer === 'number') (globalThis as { Deno?: { unrefTimer(id: number): void } }).Deno?.unrefTimer(timer);
  else (timer as { unref?(): void }).unref?.();
}

/**
 * A list that lives as long as a call to Redis. V8 watches each literal in the source: if a burst makes most of one's
 * objects survive a collection, it puts all later ones straight in the old generation, which doubles the cost of a
 * call. It does not watch rest arguments or classes, so those are used for what a call keeps.
 */
export const listOf = <Item>(...items: Item[]): Item[] => items;

let tasks: (() => void)[] = [];
let startTasks: () => void;

// A promise's callback runs in the async context where it was attached: here, that of module loading.
function awaitTasks(): void {
  new Promise<void>((resolve) => {
    startTasks = resolve;
  }).then(() => {
    const due = tasks;
    tasks = [];
    awaitTasks();
    for (const task of due) {
      try {
        task();
      } catch (error) {
        // Reported as unhandled, but without stranding the callers that the other tasks serve.
        void Promise.reject(error);
      }
    }
  });
}
if (!isRequestBound) awaitTasks();

/** Runs `task` in a microtask outside the caller's `AsyncLocalStorage` scope, which a timer would keep alive. */
export function detached(task: () => void): void {
  if (isRequestBound) Promise.resolve().then(task);
  else if (tasks.push(task) === 1) startTasks();
}
