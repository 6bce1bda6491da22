import type { RuleSet } from '../policy/types.ts';

/** The policy in a file, or an error with every mistake. YAML is loaded only by the commands that need it. */
export async function readPolicy(path: string): Promise<RuleSet> {
  const { PolicyFile } = await import('../policy/file.ts');
  return new PolicyFile(path).current;
}
