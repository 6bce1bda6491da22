import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Runs a command in the repository's root with its output shown, and throws if it fails. */
export function run(command, args, options = {}) {
  const { status, signal, error } = spawnSync(command, args, { cwd: ROOT, stdio: 'inherit', ...options });
  if (status !== 0) {
    throw new Error(`\`${command} ${args.join(' ')}\` failed (${error?.message ?? signal ?? `exit code ${status}`}).`);
  }
}
