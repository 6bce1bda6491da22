#!/usr/bin/env node
import { run } from './program.ts';
import { Terminal } from './terminal.ts';

const { stdout, stderr, env } = process;
const terminal = new Terminal(stdout, stderr, env);

stdout.on('error', (error: NodeJS.ErrnoException) => {
  // The reader has all that it wants, as in `headgate list api | head`.
  if (error.code === 'EPIPE') process.exit(0);
  terminal.error(`Could not write the results: ${error.message}`);
  process.exit(1);
});
// A service outlives the reader of its log.
stderr.on('error', () => {});
// Standard output is for results, but node-redis 5 prints a stack there each time that it misses the Sentinels.
console.log = () => {};

const status = await run(process.argv.slice(2), {
  terminal,
  env,
  get stdin() {
    return process.stdin;
  },
  cwd: process.cwd(),
  signals: process,
});

// A client of a frozen store would hold the process open, so it is ended, once its output has left.
await Promise.all([stdout, stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))));
process.exit(status);
