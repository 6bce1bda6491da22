// Replays the log of examples/replay, for the demo and for the README's picture.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT, run } from './setup/run.js';

const EXAMPLE = join(ROOT, 'examples/replay');
export const REPLAY_ARGS = ['replay', 'access.log', '--policy', 'headgate.yaml'];

export const exampleLog = () => execFileSync(process.execPath, [join(EXAMPLE, 'make-log.js')], { maxBuffer: 1e8 });

/** Prints what the command prints. Paths in `moreArgs` must be absolute. */
export function replayExample(moreArgs = []) {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-demo-'));
  try {
    writeFileSync(join(folder, 'access.log'), exampleLog());
    copyFileSync(join(EXAMPLE, 'headgate.yaml'), join(folder, 'headgate.yaml'));
    run(process.execPath, [join(ROOT, 'dist/cli.js'), ...REPLAY_ARGS, ...moreArgs], { cwd: folder });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
