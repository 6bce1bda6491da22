import type { PolicyEntry } from '../http/core/policy.ts';
import type { HeaderStyle } from '../http/core/types.ts';
import type { Cost, Key, LimiterOptions } from '../index.ts';
import type { PreparedEntry } from '../limiter/prepared.ts';
import type { RangeSet } from '../limits/ranges.ts';
import type { NamedLimit } from '../limits/types.ts';
import type { GlobSet } from './matching/glob.ts';
import type { PathSet } from './matching/path-pattern.ts';

/** One version of a policy, checked. */
export interface RuleSet {
  readonly rules: readonly Rule[];
  readonly deny: readonly Match[];
  readonly exempt: readonly Match[];
  readonly headers: HeaderStyle[] | false | undefined;
  readonly ipv6Subnet: number | undefined;
  /** Whole sentences, each after its line where that is known. */
  readonly warnings: readonly string[];
  /** All that its matches, keys and tiers read of a request, written as sources. */
  readonly reads: readonly string[];
}

export interface Rule {
  readonly name: string;
  readonly line: number | undefined;
  /** It applies if any of these holds. */
  readonly match: readonly Match[];
  readonly key: readonly Source[];
  readonly tier: string | Source | undefined;
  readonly cost: Cost | undefined;
  readonly count: 'all' | 'failures' | 'successes';
  readonly shadow: boolean;
  /** With a store, these make the rule's limiter. */
  readonly options: LimiterOptions;
  /** Its own and all its tiers'. */
  readonly limits: readonly NamedLimit[];
  readonly hasConcurrency: boolean;
  readonly reads: readonly string[];
  /** The names in its `value:NAME` sources. */
  readonly valueNames: readonly string[];
  /** Its durations that have no unit, and may be meant as seconds. */
  readonly unitless: readonly { readonly name: string; readonly ms: number; readonly line: number | undefined }[];
}

export const PLAIN_SOURCES = ['address', 'global', 'method', 'host', 'path'] as const;
export const NAMED_SOURCES = ['header', 'query', 'cookie', 'param', 'value'] as const;

/** Where a part of a key, or a tier, comes from. */
export interface Source {
  readonly kind: (typeof PLAIN_SOURCES | typeof NAMED_SOURCES)[number];
  /** Empty for a kind that takes none. */
  readonly name: string;
  /** Such as `header:x-api-key`. */
  readonly text: string;
}

/** Conditions that must all hold. */
export interface Match {
  readonly line: number | undefined;
  readonly methods: ReadonlySet<string> | undefined;
  readonly paths: PathSet | undefined;
  readonly hosts: GlobSet | undefined;
  readonly addresses: RangeSet | undefined;
  readonly headers: readonly (readonly [name: string, values: GlobSet])[];
  /** None of these may hold. */
  readonly not: readonly Match[];
}

export interface RuleEntry extends PolicyEntry, PreparedEntry {
  readonly key: Key;
  readonly rule: Rule;
  /** One of the rule's tiers, or none. */
  readonly tier: string | undefined;
}
