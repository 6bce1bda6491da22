import { discardBody } from './body.ts';

export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

/** The arguments of a `fetch` call, kept so that it can be sent later and more than once. */
export class ReplayableRequest {
  /** A copy, because callers change their URL, headers and buffers as soon as `fetch` returns. */
  readonly #request: Request;
  /** Passed on, because a `Request` drops a runtime's own options, such as `dispatcher`. */
  readonly #init: RequestInit;
  /** Held also because its signal stops following the caller's once it is collected. */
  readonly #source: Request | undefined;

  constructor(input: string | URL | Request, init?: RequestInit) {
    // fetch(url, request) is the way to forward a request, and spreading one yields nothing.
    const isForwarded = init instanceof Request;
    const resource = isForwarded ? new Request(input, init) : input;
    this.#init = isForwarded ? { signal: init.signal } : { ...init };
    this.#source = resource instanceof Request ? resource : undefined;
    // With the signal, every waiting request would add a listener to it.
    this.#request = new Request(resource, { ...this.#init, signal: null });
  }

  get url(): string {
    return this.#request.url;
  }

  get method(): string {
    return this.#request.method;
  }

  get signal(): AbortSignal | undefined {
    return this.#init.signal === undefined ? this.#source?.signal : (this.#init.signal ?? undefined);
  }

  /** An option's value. A function gets a copy of its own, whose body it may read. */
  async evaluate<T>(option: T | ((request: Request) => T | Promise<T>)): Promise<T> {
    if (typeof option !== 'function') return option;
    const copy = this.#request.clone();
    try {
      return await (option as (request: Request) => T | Promise<T>)(copy);
    } finally {
      void discardBody(copy);
    }
  }

  /** Unless `isLast`, keeps a copy of the body for the next try. */
  async send(fetch: Fetch, isLast: boolean): Promise<Response> {
    const take = (): Request => (isLast ? this.#request : this.#request.clone());
    const { body, ...rest } = this.#init;
    const init = { ...rest, headers: [...this.#request.headers], signal: this.signal };
    if (this.#source) return fetch(take(), init);

    // A URL is passed on as a URL: undici's own fetch, for one, does not know the global Request.
    if (body === undefined || body === null || typeof body === 'string' || body instanceof Blob) {
      return fetch(this.url, { ...init, body });
    }
    const isStream = body instanceof ReadableStream || Symbol.asyncIterator in Object(body);
    return fetch(this.url, { ...init, body: isStream ? take().body : await take().blob() });
  }
}
