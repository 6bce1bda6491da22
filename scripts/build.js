// Bundles every entry into dist/, as ES modules and as CommonJS, with declarations, and then the command.
import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import './embed-lua.js';
import './embed-page.js';
import { distName, ENTRIES } from './entries.js';
import { ROOT } from './setup/run.js';

const DIST = join(ROOT, 'dist');
const STAMP = '.inputs';

function hashOfInputs() {
  const sources = readdirSync(join(ROOT, 'src'), { recursive: true }).filter((file) => file.endsWith('.ts'));
  const settings = ['scripts/build.js', 'scripts/entries.js', 'package.json', 'package-lock.json', 'tsconfig.json'];
  const hash = createHash('sha256');
  for (const file of [...sources.sort().map((file) => join('src', file)), ...settings]) {
    hash.update(file).update(readFileSync(join(ROOT, file)));
  }
  return hash.digest('hex');
}

async function bundleInto(outDir) {
  const { build } = await import('tsdown');
  const common = {
    config: false,
    cwd: ROOT,
    outDir,
    target: 'es2022',
    // Nothing from node_modules is copied in: importing an undeclared package fails the build.
    deps: { neverBundle: [/^node:/], onlyBundle: [] },
    inputOptions: { optimization: { inlineConst: { mode: 'all' } } },
    checks: { pluginTimings: false },
    report: false,
    logLevel: 'warn',
  };
  await build({
    ...common,
    entry: Object.fromEntries(Object.entries(ENTRIES).map(([entry, source]) => [distName(entry), source])),
    format: ['esm', 'cjs'],
    platform: 'neutral',
    dts: true,
    // Without a prefix, a chunk named after some index.ts would take the file name of the root entry.
    outputOptions: (options, format) => ({
      ...options,
      chunkFileNames: `shared-[name].${format === 'cjs' ? 'cjs' : 'js'}`,
    }),
  });
  // The command is bundled apart, so that it has no say in what the entries load.
  await build({
    ...common,
    entry: { cli: 'src/cli/main.ts' },
    format: 'esm',
    platform: 'neutral',
    dts: false,
    clean: false,
    outputOptions: (options) => ({ ...options, chunkFileNames: 'cli-[name].js' }),
  });
  // Two declarations of Fastify's `config.rateLimit` would clash in a program that loads both builds' types.
  writeFileSync(join(outDir, 'fastify.d.ts'), "export * from './fastify.cjs';\n");
}

/** Built aside and moved in file by file, so that a running test or example never finds dist/ empty. */
async function rebuild(stamp) {
  const staging = mkdtempSync(`${DIST}.`);
  try {
    await bundleInto(staging);
    const built = readdirSync(staging);
    mkdirSync(DIST, { recursive: true });
    for (const file of built) renameSync(join(staging, file), join(DIST, file));
    for (const file of readdirSync(DIST)) {
      if (!built.includes(file)) rmSync(join(DIST, file), { recursive: true, force: true });
    }
    writeFileSync(join(DIST, STAMP), stamp);
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

const stamp = hashOfInputs();
if (!existsSync(join(DIST, STAMP)) || readFileSync(join(DIST, STAMP), 'utf8') !== stamp) await rebuild(stamp);
