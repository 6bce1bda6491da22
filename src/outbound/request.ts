import { discardBody } from './body.ts';

export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

/** The arguments of a `fetch` call, kept so that it can be sent later and more than once. */
export class ReplayableRequest {
  readonly signal: AbortSignal | undefined;
  /** A copy, because callers change their URL, headers and buffers as soon as `fetch` returns. */
  readonly #request: Request;
  /** Passed on, because a `Request` drops a runtime's own options, such as `dispatcher`. */
  readonly #init: RequestInit;
  /** Held also because its signal stops following the caller's once it is collected. */
  readonly #source: Request | undefined;

  constructor(input: string | URL | Request, init?: RequestInit) {
    // fetch(url, request) is the way to forward a request, and not every runtime lists a request's properties.
    const isForwarded = init instanceof Request;
    const resource = isForwarded ? new Request(input, init) : input;
    const options = isForwarded ? {} : copyOf(init);
    this.#source = isRequest(resource) ? resource : undefined;
    this.signal = init?.signal === undefined ? this.#source?.signal : (init.signal ?? undefined);
    // With the signal, every waiting request would add a listener to it.
    this.#request = new (classFor(resource))(resource, options.signal ? { ...options, signal: null } : options);
    this.#init = this.#source ? { ...options, ...fragileOptionsOf(this.#request) } : options;
  }

  get url(): string {
    return this.#request.url;
  }

  get method(): string {
    return this.#request.method;
  }

  /** An option's value. A function gets a copy of its own, whose body it may read. */
  async evaluate<T>(option: T | ((request: Request) => T | Promise<T>)): Promise<T> {
    if (typeof option !== 'function') return option;
    const copy = this.#copy();
    try {
      return await (option as (request: Request) => T | Promise<T>)(copy);
    } finally {
      void discardBody(copy);
    }
  }

  /** Unless `isLast`, keeps a copy of the body for the next try, or for `evaluate`. */
  async send(fetch: Fetch, isLast: boolean): Promise<Response> {
    const take = (): Request => (isLast ? this.#request : this.#request.clone());
    const { body, ...rest } = this.#init;
    const init = { ...rest, headers: [...this.#request.headers], signal: this.signal };
    if (this.#source) return fetch(take(), init);

    // A URL is passed on as a URL: undici's own fetch, for one, does not know the global Request.
    if (isUnchanging(body)) return fetch(this.url, { ...init, body });
    const isStream = body instanceof ReadableStream || Symbol.asyncIterator in Object(body);
    return fetch(this.url, { ...init, body: isStream ? take().body : await take().blob() });
  }

  /** A clone leaves streams, and any bytes read from it, with the original for as long as that waits. */
  #copy(): Request {
    if (this.#source || !isUnchanging(this.#init.body)) return this.#request.clone();
    return new Request(this.url, { ...this.#init, headers: this.#request.headers, signal: null });
  }
}

function isUnchanging(body: RequestInit['body']): body is string | Blob | null | undefined {
  return body === undefined || body === null || typeof body === 'string' || body instanceof Blob;
}

/** `fetch` reads inherited options too, which a spread would leave out. */
function copyOf(init: RequestInit | undefined): RequestInit {
  const copy: Record<string, unknown> = {};
  for (const option in init) copy[option] = init[option as keyof RequestInit];
  return copy;
}

function isRequest(resource: unknown): resource is Request {
  return typeof (resource as Request | undefined)?.clone === 'function';
}

/** A library with a `fetch` of its own, such as undici, has its own `Request` too, and neither takes the other's. */
function classFor(resource: string | URL | Request): typeof Request {
  return isRequest(resource) && !(resource instanceof Request)
    ? ((resource as Request).constructor as typeof Request)
    : Request;
}

/** What a request would lose on its way: any `init` clears its referrer, and a clone may have no dispatcher. */
function fragileOptionsOf(request: Request): RequestInit {
  const { referrer, referrerPolicy } = request;
  // Up to undici 6, which is in Node 20 and 22, it is kept under this symbol. Later clones keep theirs.
  const slot = Object.getOwnPropertySymbols(request).find(({ description }) => description === 'dispatcher');
  const dispatcher = slot && Reflect.get(request, slot);
  return { referrer, referrerPolicy, ...(dispatcher && { dispatcher }) };
}
