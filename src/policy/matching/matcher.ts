import { RangeSet } from '../../limits/ranges.ts';
import type { Match, Rule, RuleSet } from '../types.ts';
import { MatchList } from './match-list.ts';
import type { RequestView } from './request.ts';

/** A rule set, laid out for matching. */
export class Matcher {
  readonly #deny: MatchList | undefined;
  readonly #exempt: MatchList | undefined;
  readonly #rules: MatchList;
  /** For each match in `#rules`, whose it is. */
  readonly #owners: readonly Rule[];

  constructor({ deny, exempt, rules }: RuleSet) {
    this.#deny = listOf(deny);
    this.#exempt = listOf(exempt);
    const alternatives = rules.map(({ match }) => withAddressesJoined(match));
    this.#rules = new MatchList(alternatives.flat());
    this.#owners = rules.flatMap((rule, index) => alternatives[index].map(() => rule));
  }

  denies(request: RequestView): boolean {
    return this.#deny !== undefined && this.#deny.mayHold(request).length > 0;
  }

  exempts(request: RequestView): boolean {
    return this.#exempt?.surelyHolds(request) === true;
  }

  /** In the policy's order. */
  rulesFor(request: RequestView): Rule[] {
    const rules: Rule[] = [];
    for (const number of this.#rules.mayHold(request)) {
      if (rules.at(-1) !== this.#owners[number]) rules.push(this.#owners[number]);
    }
    return rules;
  }
}

const listOf = (matches: readonly Match[]): MatchList | undefined =>
  matches.length === 0 ? undefined : new MatchList(withAddressesJoined(matches));

const isAddressOnly = ({ addresses, methods, paths, hosts, headers, not }: Match): boolean =>
  addresses !== undefined && (methods ?? paths ?? hosts) === undefined && headers.length + not.length === 0;

/** Makes one search of a list that gives each range an item of its own. */
function withAddressesJoined(matches: readonly Match[]): readonly Match[] {
  const joinable = matches.filter(isAddressOnly);
  if (joinable.length < 2) return matches;
  const addresses = new RangeSet(joinable.flatMap((match) => (match.addresses as RangeSet).ranges));
  return [...matches.filter((match) => !isAddressOnly(match)), { ...joinable[0], addresses }];
}
