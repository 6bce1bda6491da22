import { EventEmitter } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { onTestFinished } from 'vitest';
import { ROOT } from '../../scripts/setup/run.js';
import { run } from '../../src/cli/program.ts';
import { Terminal } from '../../src/cli/terminal.ts';

export const BIN = join(ROOT, 'dist/cli.js');

/** Starts the command in this process. `output` grows as it prints, and `ended` gives the exit status. */
export function start(args, { env = {}, stdin = '', isTTY = false, cwd = ROOT } = {}) {
  const output = { stdout: '', stderr: '' };
  const [stdout, stderr] = Object.keys(output).map((name) => {
    const write = (chunk, _encoding, done) => {
      output[name] += chunk;
      done();
    };
    return Object.assign(new Writable({ write }), { isTTY });
  });
  const signals = new EventEmitter();
  const input = stdin instanceof Readable ? stdin : Readable.from([Buffer.from(stdin)]);
  const ended = run(args, { terminal: new Terminal(stdout, stderr, env), env, stdin: input, cwd, signals });
  return { output, signals, ended };
}

/** Runs the command in this process, to its end. */
export async function headgate(args, options) {
  const { output, ended } = start(args, options);
  return { status: await ended, ...output };
}

/** A folder that lasts as long as the test. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-cli-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function fileWith(text, name = 'headgate.yaml') {
  const path = join(scratchFolder(), name);
  writeFileSync(path, text);
  return path;
}

/** A project whose only package is `name`, taken from that folder of the checkout. */
export function projectWith(name, folder = `node_modules/${name}`) {
  const project = scratchFolder();
  const link = join(project, 'node_modules', name);
  mkdirSync(dirname(link), { recursive: true });
  symlinkSync(join(ROOT, folder), link);
  return project;
}
