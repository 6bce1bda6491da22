import { manualClock, memoryStore } from 'headgate';
import { listen, send, statuses } from './client.js';

/** What the suite's tests get for one adapter. */
export function kitFor(adapter) {
  return {
    refuse: adapter.refuse,
    /** A user's function that returns one header of the request. */
    header: (name) => (request) => adapter.header(request, name),

    /** Serves `options`, or a stack of them. The default handler answers with the status in `x-status`. */
    async start(options, { handle, behindProxy = false } = {}) {
      const permits = [];
      const errors = [];
      const server = await adapter.server([options].flat(), {
        behindProxy,
        onError: (error) => errors.push(error),
        async handle(permit, header) {
          permits.push(permit);
          return { status: Number(header('x-status') ?? 200), body: 'served', ...(await handle?.(permit, header)) };
        },
      });
      const url = await listen(server);
      return {
        server,
        url,
        errors,
        /** One for each request that reached the handler. */
        permits,
        get: (headers) => send(url, headers),
        statuses: (headerSets) => statuses(url, headerSets),
      };
    },
  };
}

export function stoppedTime() {
  const clock = manualClock();
  return { clock, store: memoryStore({ clock }) };
}
