// A standard Request's body can be read once, and both a user's function and the handler may want it.

const READERS = ['arrayBuffer', 'blob', 'bytes', 'formData', 'json', 'text'];

/** A property, and not a WeakMap's entry, since Next.js hands over a proxy whose methods see the request behind it. */
const SHARING = Symbol('body sharing');

interface Sharing {
  /** One Request may be sent many times at once. */
  pendingDecisions: number;
  readonly ownPrototype: object;
  /** Some releases of Node cancel a request's body when a clone of it is collected, so they live as long as it. */
  readonly clones: Request[];
  /** The clones whose streams were handed out, the last one first. */
  readonly streamed: Request[];
}

type Shared = Request & { [SHARING]: Sharing };

/**
 * Runs `work`, during which whatever reads the request's body reads a clone's. The request itself stays the same
 * object, since runtimes hang their own data on it; and a body that nobody reads is not cloned, which would buffer it.
 */
export function withSharedBody<Result>(request: Request, work: () => Promise<Result>): Promise<Result> {
  const isBodiless = request.method === 'GET' || request.method === 'HEAD';
  return isBodiless || !Object.isExtensible(request) ? work() : share(request as Shared, work);
}

async function share<Result>(request: Shared, work: () => Promise<Result>): Promise<Result> {
  request[SHARING] ??= { pendingDecisions: 0, ownPrototype: Object.getPrototypeOf(request), clones: [], streamed: [] };
  const sharing = request[SHARING];
  // Adding and deleting the readers on the request itself would cost many times more.
  if (sharing.pendingDecisions++ === 0) Object.setPrototypeOf(request, cloningPrototype(sharing.ownPrototype));
  try {
    return await work();
  } finally {
    if (--sharing.pendingDecisions === 0) {
      Object.setPrototypeOf(request, sharing.ownPrototype);
      // A clone's stream that is left open would keep all that the handler reads.
      for (const { body } of sharing.streamed.splice(0)) body?.cancel().catch(() => {});
    }
  }
}

const cloningPrototypes = new WeakMap<object, object>();

function cloningPrototype(ownPrototype: object): object {
  let prototype = cloningPrototypes.get(ownPrototype);
  if (prototype === undefined) {
    const members: PropertyDescriptorMap = { body: { get: streamOfClone, configurable: true } };
    for (const name of READERS) {
      if (name in ownPrototype) members[name] = { value: readerOfClone(name), writable: true, configurable: true };
    }
    prototype = Object.create(ownPrototype, members) as object;
    cloningPrototypes.set(ownPrototype, prototype);
  }
  return prototype;
}

function readerOfClone(name: string): (this: Shared) => Promise<unknown> {
  return async function () {
    const clone = cloneOf(this);
    return Reflect.get(clone, name).call(clone);
  };
}

function streamOfClone(this: Shared): Request['body'] {
  const { ownPrototype, streamed } = this[SHARING];
  // A body that an earlier layer has taken cannot be cloned.
  if (this.bodyUsed) return Reflect.get(ownPrototype, 'body', this);
  // Looking at the stream does not use it up, so it is the same one until it is read.
  if (streamed.length === 0 || streamed[0].bodyUsed || streamed[0].body?.locked) streamed.unshift(cloneOf(this));
  return streamed[0].body;
}

function cloneOf(request: Shared): Request {
  const clone = request.clone();
  request[SHARING].clones.push(clone);
  return clone;
}
