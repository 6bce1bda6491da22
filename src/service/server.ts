// The HTTP server: its bounds, its answers to what it cannot parse, and its end.
//
// A proxy lets a request pass when the service gives no answer. So every request gets one, and no connection is
// closed while the proxy may still be writing: the reset that follows would wipe the answer out.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener, type Server, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { JSON_TYPE } from '../http/core/refusal.ts';
import { type ErrorStatus, errorBody } from './respond.ts';

export interface Bounds {
  readonly headerBytes: number;
  readonly headersMs: number;
  readonly requestMs: number;
  /** Above the idle times of nginx, Caddy and Traefik, so that they close first. */
  readonly idleMs: number;
  /** How long a closing connection is still read from. */
  readonly lingerMs: number;
  readonly drainMs: number;
}

export const BOUNDS: Bounds = {
  headerBytes: 128 * 1024,
  headersMs: 5000,
  requestMs: 10_000,
  idleMs: 130_000,
  lingerMs: 2000,
  drainMs: 5000,
};

const DRAIN_POLL_MS = 20;

export class HttpServer {
  readonly server: Server;
  readonly #bounds: Bounds;
  #isDraining = false;

  constructor(route: RequestListener, bounds: Bounds = BOUNDS) {
    this.#bounds = bounds;
    const onRequest: RequestListener = (request, response) => {
      if (this.#isDraining) response.shouldKeepAlive = false;
      route(request, response);
    };
    this.server = createServer(
      {
        maxHeaderSize: bounds.headerBytes,
        headersTimeout: bounds.headersMs,
        requestTimeout: bounds.requestMs,
        keepAliveTimeout: bounds.idleMs,
        connectionsCheckingInterval: bounds.headersMs / 5,
        requireHostHeader: false,
      },
      onRequest,
    );
    // By default Node drops the headers past a count, and a client could push its address out.
    this.server.maxHeadersCount = 0;
    this.server
      .on('connection', (socket: Socket) => {
        // Node calls this after a connection's last response.
        socket.destroySoon = () => this.#end(socket);
      })
      .on('checkExpectation', onRequest)
      .on('connect', (_request: IncomingMessage, socket: Socket) => {
        this.#refuse(socket.on('error', () => {}).resume(), 400, 'CONNECT is not served.');
      })
      .on('clientError', (error: NodeJS.ErrnoException, socket: Socket) => this.#onUnreadable(error, socket));
  }

  /** Answers the requests that have begun, and takes no more. Resolves when all connections are closed. */
  async drain(): Promise<void> {
    this.#isDraining = true;
    const closed = once(this.server.close(), 'close');
    const closeIdle = setInterval(() => this.server.closeIdleConnections(), DRAIN_POLL_MS);
    const closeAll = setTimeout(() => this.server.closeAllConnections(), this.#bounds.drainMs);
    await closed;
    clearInterval(closeIdle);
    clearTimeout(closeAll);
  }

  #onUnreadable({ code = '' }: NodeJS.ErrnoException, socket: Socket): void {
    // The parser reports its error again for each further piece that is read.
    if (socket.writableEnded) return;
    // A proxy's spare connection has asked nothing, and would take a 408 for the answer to its next request.
    if (!socket.writable || socket.bytesRead === 0) return void socket.destroy();
    if (code === 'HPE_HEADER_OVERFLOW') {
      this.#refuse(socket, 431, `The request's headers must be at most ${this.#bounds.headerBytes} bytes.`);
    } else if (code === 'ERR_HTTP_REQUEST_TIMEOUT') {
      this.#refuse(socket, 408, 'The request took too long to arrive.');
    } else {
      this.#refuse(socket, 400, `The request is not valid HTTP (${code}).`);
    }
  }

  #refuse(socket: Socket, status: ErrorStatus, message: string): void {
    const body = JSON.stringify(errorBody(status, message));
    const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\nContent-Type: ${JSON_TYPE}`;
    socket.write(`${head}\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
    this.#end(socket);
  }

  #end(socket: Socket): void {
    const timer = setTimeout(() => socket.destroy(), this.#bounds.lingerMs).unref();
    socket.once('close', () => clearTimeout(timer)).end();
  }
}
