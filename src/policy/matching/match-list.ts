// Finds which of many matches hold, without trying those whose path or host cannot fit.
import type { Match } from '../types.ts';
import { holds, readsOf } from './match.ts';
import { isFixedStep, type PathPattern } from './path-pattern.ts';
import type { RequestView } from './request.ts';

/** A tree of the patterns' segments. A match's number is kept where its pattern ends, or reaches its `**`. */
class Branch {
  readonly numbers: number[] = [];
  readonly fixed = new Map<string, Branch>();
  wild: Branch | undefined;

  add({ head }: PathPattern, number: number): void {
    let branch: Branch = this;
    for (const step of head) {
      const next = (isFixedStep(step) ? branch.fixed.get(step.glob[0]) : branch.wild) ?? new Branch();
      if (isFixedStep(step)) branch.fixed.set(step.glob[0], next);
      else branch.wild = next;
      branch = next;
    }
    if (branch.numbers.at(-1) !== number) branch.numbers.push(number);
  }

  collect(segments: readonly string[], depth: number, found: number[]): void {
    for (const number of this.numbers) found.push(number);
    if (depth === segments.length) return;
    this.fixed.get(segments[depth])?.collect(segments, depth + 1, found);
    this.wild?.collect(segments, depth + 1, found);
  }
}

export class MatchList {
  readonly #matches: readonly Match[];
  readonly #readsPath: boolean;
  readonly #byPath: Branch | undefined;
  readonly #byHost = new Map<string, number[]>();
  readonly #others: number[] = [];

  constructor(matches: readonly Match[]) {
    this.#matches = matches;
    this.#readsPath = readsOf(matches).includes('path');
    for (const [number, { paths, hosts }] of matches.entries()) {
      if (hosts?.isExact) {
        for (const host of hosts.patterns) this.#listFor(host).push(number);
      } else if (paths !== undefined) {
        this.#byPath ??= new Branch();
        for (const pattern of paths.patterns) this.#byPath.add(pattern, number);
      } else {
        this.#others.push(number);
      }
    }
  }

  /** The numbers of the matches that hold under any reading, or in doubt. They are in order. */
  mayHold(request: RequestView): number[] {
    const readings = this.#countReadings(request);
    return this.#candidates(request).filter((number) => {
      for (let reading = 0; reading < readings; reading++) {
        if (holds(this.#matches[number], request, reading, true)) return true;
      }
      return false;
    });
  }

  /** Whether under each reading some match holds beyond doubt. */
  surelyHolds(request: RequestView): boolean {
    const candidates = this.#candidates(request);
    for (let reading = this.#countReadings(request) - 1; reading >= 0; reading--) {
      if (!candidates.some((number) => holds(this.#matches[number], request, reading, false))) return false;
    }
    return true;
  }

  #countReadings(request: RequestView): number {
    return this.#readsPath ? request.path.readings.length : 1;
  }

  #candidates(request: RequestView): readonly number[] {
    if (this.#byHost.size > 0 && request.isHostDoubtful) return [...this.#matches.keys()];
    const ofHost = this.#byHost.size === 0 ? undefined : this.#byHost.get(request.host);
    if (this.#byPath === undefined && ofHost === undefined) return this.#others;
    const found = ofHost === undefined ? this.#others.slice() : this.#others.concat(ofHost);
    if (this.#byPath !== undefined) {
      const { readings, isDoubtful } = request.path;
      if (isDoubtful) return [...this.#matches.keys()];
      for (const { segments } of readings) this.#byPath.collect(segments, 0, found);
    }
    const isInOrder = found.every((number, index) => index === 0 || found[index - 1] < number);
    return isInOrder ? found : [...new Set(found)].sort((a, b) => a - b);
  }

  #listFor(host: string): number[] {
    const list = this.#byHost.get(host) ?? [];
    this.#byHost.set(host, list);
    return list;
  }
}
