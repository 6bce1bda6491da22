// What of a policy needs an application, which the service lacks.
import { HeadgateError } from '../index.ts';
import { describe } from '../limits/check.ts';
import type { RuleSet } from '../policy/types.ts';

/** A proxy never reports how a request ended. Gives one sentence for each thing that needs to know. */
export function unservableParts({ rules }: RuleSet): string[] {
  return rules.flatMap(({ name, line, count, hasConcurrency }) => {
    const parts = [...(count === 'all' ? [] : [`count: ${count}`]), ...(hasConcurrency ? ['a concurrency limit'] : [])];
    return parts.map((part) => `${line === undefined ? '' : `line ${line}: `}Rule ${describe(name)} has ${part}.`);
  });
}

export function checkServable(ruleSet: RuleSet): void {
  const parts = unservableParts(ruleSet);
  if (parts.length === 0) return;
  const rule = 'A proxy never reports how a request ended, so the service cannot apply this policy.';
  throw new HeadgateError('INVALID_CONFIG', [rule, ...parts, 'Remove that, or use the middleware.'].join('\n'));
}

export function valueWarnings({ reads }: RuleSet, valueHeaders: ReadonlyMap<string, string>): string[] {
  const names = reads.filter((source) => source.startsWith('value:')).map((source) => source.slice('value:'.length));
  const unread = [...valueHeaders.keys()].filter((name) => !names.includes(name));
  return [
    ...names.map((name) =>
      valueHeaders.has(name)
        ? `A client can choose value:${name}, unless the proxy sets or removes ${valueHeaders.get(name)} on every request.`
        : `value:${name} is always missing, with no application to supply it. Name a header: --value ${name}=HEADER.`,
    ),
    ...unread.map((name) => `--value names ${describe(name)}, but the policy has no value:${name}.`),
  ];
}
