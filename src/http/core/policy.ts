// All that the adapters know of a policy. `policy/` implements it, so they load no YAML.
import type { Entry, Key, Limiter, Permit, Store } from '../../index.ts';
import type { Report } from './report.ts';
import type { Awaitable, HeaderStyle } from './types.ts';

/** A shared symbol, so that a policy from the ES module build serves an adapter from the CommonJS one. */
export const ENFORCE = Symbol.for('headgate.enforce');

/** What `parsePolicy` and `loadPolicy` return, to pass to an adapter as `policy`. */
export interface Policy {
  /** Marks it as checked by `parsePolicy` or `loadPolicy`. */
  readonly kind: 'headgate.policy';
  /** Stops watching the file. The rules in force stay. */
  close(): void;
}

export interface Enforceable extends Policy {
  [ENFORCE](options: EnforcerOptions): Enforcer;
}

export interface EnforcerOptions {
  /** Default: a memory store of its own. */
  readonly store?: Store | undefined;
  /** These two take the place of the policy's own. */
  readonly headers?: HeaderStyle | readonly HeaderStyle[] | false | undefined;
  readonly ipv6Subnet?: number | undefined;
  /** If given, a `value:NAME` that is not among them gets a warning. */
  readonly valueNames?: readonly string[] | undefined;
  /** Told of each limiter before its first decision. A function that it returns is called when a reload drops it. */
  readonly eachLimiter?: ((limiter: Limiter) => unknown) | undefined;
}

/** What the client sent. */
export interface SentRequest {
  readonly method: string;
  /** As sent: undecoded, with its query, and perhaps with a scheme and host. */
  readonly target: string;
  /** In any letter case, and perhaps with a port. */
  readonly host: string | undefined;
  /** `name` is in lower case. A header that was sent twice is a list. */
  header(name: string): string | readonly string[] | undefined;
}

/** A request, as a policy reads it. */
export interface PolicyRequest extends SentRequest {
  /** The client's IP address. If there is none and the policy needs it, judging throws. */
  readonly address: string | undefined;
  /** Asked once for each name, and only for rules that apply. */
  value?(name: string): Awaitable<Key | null | undefined>;
}

/** One rule's part in a decision. */
export interface PolicyEntry extends Entry {
  readonly rule: { readonly name: string };
}

/** The entries are in the policy's order. There are none if no rule applies. */
export type Verdict<E = PolicyEntry> = 'denied' | 'exempt' | readonly E[];

/** A policy at work on one store. It follows the policy's reloads. */
export interface Enforcer<E extends PolicyEntry = PolicyEntry> {
  /** One for each rule in force. */
  readonly limiters: readonly Limiter[];
  /** Spends nothing. A promise only if one of the request's values is. */
  judge(request: PolicyRequest): Verdict<E> | Promise<Verdict<E>>;
  /** Whether the `deny` list alone turns the request away. */
  denies(request: PolicyRequest): boolean;
  /** Decides one or more entries as one. A promise only on a shared store. */
  acquire(entries: readonly E[]): Permit | Promise<Permit>;
  /** What to tell the client, if anything. */
  report(entries: readonly E[], permit: Permit): Report | undefined;
  /** Whether any of the entries' rules has a `count` that may give its charge back. */
  mayRefund(entries: readonly E[]): boolean;
  /** Releases the permit, and refunds the rules that do not count this status. No status is a response cut short. */
  finish(entries: readonly E[], permit: Permit, status: number | undefined): Promise<void>;
}
