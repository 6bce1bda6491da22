/** The parts of Node's HTTP/1 and HTTP/2 objects that tell how a response ended. */
export interface NodeSocket {
  readonly destroyed?: boolean;
  readonly errored?: Error | null;
  readonly remoteAddress?: string | undefined;
  on(event: 'close', listener: () => void): unknown;
}

export interface NodeResponse {
  readonly statusCode: number;
  readonly closed?: boolean;
  readonly writableEnded: boolean;
  readonly writableFinished: boolean;
  readonly socket: NodeSocket | null;
  on(event: 'close', listener: () => void): unknown;
}

/** Gets the response's status, or `undefined` if it was cut short. */
export type EndListener = (status: number | undefined) => unknown;

const END_LISTENERS = Symbol('end listeners');

/** Calls `listener` once, when the response has been sent or its client has left, even if that has happened. */
export function whenEnded(
  socket: NodeSocket,
  response: NodeResponse & { [END_LISTENERS]?: EndListener[] },
  listener: EndListener,
): void {
  if (response.closed || socket.destroyed) {
    listener(undefined);
    return;
  }
  // One 'close' listener serves all, since Node warns of a leak at eleven.
  if (response[END_LISTENERS]) {
    response[END_LISTENERS].push(listener);
    return;
  }
  const listeners = [listener];
  response[END_LISTENERS] = listeners;
  const end = () => {
    // Fastify 4's `inject` has only the likeness of a socket, and closes its response before that has finished.
    const isSent = response.writableFinished || socket.destroyed === undefined;
    // A response also counts as finished when its last write has failed.
    const isWhole = response.writableEnded && isSent && !socket.errored;
    for (const each of listeners.splice(0)) each(isWhole ? response.statusCode : undefined);
  };
  response.on('close', end);
  if (response.socket === null) endWithSocket(socket, response, end);
}

const queuedEnds = new WeakMap<NodeSocket, Set<() => void>>();

/** A pipelined response that still waits for its turn on the socket is not told when the socket closes. */
function endWithSocket(socket: NodeSocket, response: NodeResponse, end: () => void): void {
  const ends = queuedEnds.get(socket) ?? new Set();
  if (!queuedEnds.has(socket)) {
    queuedEnds.set(socket, ends);
    socket.on('close', () => {
      for (const each of ends) each();
    });
  }
  ends.add(end);
  response.on('close', () => ends.delete(end));
}
