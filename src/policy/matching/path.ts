// Servers disagree on what a path means, so it is read two ways: as sent, and tidied.

/** One way to read a path, without its trailing slash. The root is empty text, with no segments. */
export class Reading {
  /** In lower case, as it is matched. */
  readonly text: string;
  readonly #cased: string;
  #segments: readonly string[] | undefined;
  #casedSegments: readonly string[] | undefined;

  constructor(path: string) {
    this.#cased = path.endsWith('/') ? path.slice(0, -1) : path;
    this.text = this.#cased.toLowerCase();
  }

  get segments(): readonly string[] {
    this.#segments ??= segmentsOf(this.text);
    return this.#segments;
  }

  /** In the letter case in which they were sent. */
  get casedSegments(): readonly string[] {
    this.#casedSegments ??= segmentsOf(this.#cased);
    return this.#casedSegments;
  }
}

export interface Path {
  readonly sent: Reading;
  /** The same object, if there was nothing to tidy. */
  readonly tidied: Reading;
  /** Whether it could mean anything: it has a dot segment, a backslash or a bad escape. */
  readonly isDoubtful: boolean;
  /** What is left for a server that takes the `x` of `//x/login` for a host, as `new URL(target, base)` does. */
  readonly afterHost: Path | undefined;
  /** All that it may mean, those of `afterHost` too. */
  readonly readings: readonly Reading[];
}

const SCHEME_AND_HOST = /^[a-z][a-z\d+.-]*:\/\/[^/\\?#]*/i;
const SLASHES_AND_HOST = /^(?:\/\/|[a-z][a-z\d+.-]*:\/\/\/)\/*[^/\\?#]*/i;
const END_OF_PATH = /[?#]/;
const MAY_NEED_TIDYING = /[%;\\\x80-\uffff]|\/[./]/;
const PARAMS = /;[^/]*/g;
const DOT_SEGMENT = /\/\.\.?(?:[/;]|$)/;
/** Escapes of what clients cannot send bare: a space, `"<>^`{|}`, and all outside ASCII. */
const NEEDED_ESCAPES = /(?:%(?:2[02]|3[ce]|5e|60|7[b-d]|[89a-f][\da-f]))+/gi;
const ESCAPES = /(?:%[\da-f]{2})+/gi;

const segmentsOf = (path: string): string[] => (path === '' ? [] : path.slice(1).split('/'));

export function readPath(target: string): Path {
  if (target[0] === '/' && target[1] !== '/') return readLocalPath(target);
  const path = readLocalPath(target.replace(SCHEME_AND_HOST, ''));
  if (!SLASHES_AND_HOST.test(target)) return path;
  const afterHost = readLocalPath(target.replace(SLASHES_AND_HOST, ''));
  return { ...path, afterHost, readings: [...path.readings, ...afterHost.readings] };
}

function readLocalPath(local: string): Path {
  const end = local.search(END_OF_PATH);
  const bare = end < 0 ? local : local.slice(0, end);
  const path = bare[0] === '/' ? bare : `/${bare}`;
  if (MAY_NEED_TIDYING.test(path)) return readUntidyPath(fromBytes(path));
  const reading = new Reading(path);
  return { sent: reading, tidied: reading, isDoubtful: false, afterHost: undefined, readings: [reading] };
}

function readUntidyPath(path: string): Path {
  const decoded = strictlyDecoded(path);
  // Some servers drop parameters before they decode, and some after.
  const plain = decodeOnce(path.replace(PARAMS, '')).replace(PARAMS, '');
  const segments: string[] = [];
  for (const segment of plain.split(/[/\\]/)) {
    if (segment === '..') segments.pop();
    else if (segment !== '' && segment !== '.') segments.push(segment);
  }
  const sent = new Reading(path.replace(NEEDED_ESCAPES, decodeOnce));
  const tidied = new Reading(`/${segments.join('/')}`);
  const isDoubtful = decoded === undefined || decoded.includes('\\') || DOT_SEGMENT.test(decoded);
  return { sent, tidied, isDoubtful, afterHost: undefined, readings: [sent, tidied] };
}

export function strictlyDecoded(text: string): string | undefined {
  try {
    return decodeURIComponent(text);
  } catch {
    return undefined;
  }
}

const utf8 = new TextDecoder('utf-8', { ignoreBOM: true });

/** A stray `%` stays, and bytes that are not UTF-8 become U+FFFD, as in a browser's reading of a query. */
export function decodeOnce(text: string): string {
  if (!text.includes('%')) return text;
  return text.replace(ESCAPES, (run) => {
    const byteAt = (index: number) => Number.parseInt(run.slice(3 * index + 1, 3 * index + 3), 16);
    if (run.length === 3 && byteAt(0) < 0x80) return String.fromCharCode(byteAt(0));
    return utf8.decode(new Uint8Array(run.length / 3).map((_, index) => byteAt(index)));
  });
}

/** Node gives bare UTF-8 as one character for each byte. Any other text stays as it is. */
export function fromBytes(text: string): string {
  if (!/[\xc2-\xf4][\x80-\xbf]/.test(text) || /[\u0100-\uffff]/.test(text)) return text;
  const decoded = utf8.decode(new Uint8Array(text.length).map((_, index) => text.charCodeAt(index)));
  return decoded.includes('\ufffd') ? text : decoded;
}
