// Sets of IP ranges, searched in logarithmic time.
import { type Address, parseAddress, parseCidr } from './address.ts';

/** An address as a whole number: a `number` for IPv4, a `bigint` for IPv6. */
export type Point = number | bigint;

/** Both ends are in it. */
export interface Range {
  readonly first: Point;
  readonly last: Point;
}

export function pointOf(text: string): Point | undefined {
  const address = parseAddress(text);
  return address && toPoint(address);
}

function toPoint(address: Address): Point {
  if ('octets' in address) return address.octets.reduce((sum, octet) => sum * 256 + octet, 0);
  return address.parts.reduce((sum, group) => (sum << 16n) | BigInt(group), 0n);
}

/** Takes one address, or a CIDR range. */
export function parseRange(text: string): Range | undefined {
  const cidr = parseCidr(text);
  if (cidr === undefined) return undefined;
  const [point, bits] = [toPoint(cidr[0]), cidr[1]];
  if (typeof point === 'number') {
    const size = 2 ** (32 - bits);
    const first = point - (point % size);
    return { first, last: first + size - 1 };
  }
  const hostMask = (1n << BigInt(128 - bits)) - 1n;
  return { first: point & ~hostMask, last: point | hostMask };
}

export class RangeSet {
  // Each is in order, with no overlaps.
  readonly #ipv4: readonly Range[];
  readonly #ipv6: readonly Range[];

  constructor(ranges: readonly Range[]) {
    this.#ipv4 = disjoint(ranges.filter(({ first }) => typeof first === 'number'));
    this.#ipv6 = disjoint(ranges.filter(({ first }) => typeof first === 'bigint'));
  }

  get ranges(): Range[] {
    return this.#ipv4.concat(this.#ipv6);
  }

  has(point: Point): boolean {
    return this.#rangeAround(point) !== undefined;
  }

  /** What is no address is in no range. */
  hasAddress(text: string | undefined): boolean {
    const point = text === undefined ? undefined : pointOf(text);
    return point !== undefined && this.has(point);
  }

  covers(other: RangeSet): boolean {
    return other.ranges.every(({ first, last }) => (this.#rangeAround(first)?.last ?? -1) >= last);
  }

  #rangeAround(point: Point): Range | undefined {
    const ranges = typeof point === 'number' ? this.#ipv4 : this.#ipv6;
    let low = 0;
    let high = ranges.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      const range = ranges[middle];
      if (point < range.first) high = middle;
      else if (point > range.last) low = middle + 1;
      else return range;
    }
    return undefined;
  }
}

/** Two CIDR ranges that overlap are one inside the other, so the inner one can go. */
function disjoint(ranges: Range[]): Range[] {
  if (ranges.length < 2) return ranges;
  ranges.sort((a, b) => (a.first < b.first ? -1 : a.first > b.first ? 1 : a.last > b.last ? -1 : 1));
  let reached: Point = -1;
  return ranges.filter(({ last }) => {
    if (last <= reached) return false;
    reached = last;
    return true;
  });
}
