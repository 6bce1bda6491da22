// Finds a store's client among the packages that the user has installed.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Store } from '../../index.ts';
import { Failure } from '../command.ts';

export interface StoreOptions {
  timeout: number;
  instances?: number;
  keySecret?: string;
  prefix?: string;
  shards?: number;
  shardedProxy?: boolean;
  table?: string;
  createTable?: boolean;
}

/** A client that keeps trying to connect until it is closed. */
export interface Client {
  makeStore(options: StoreOptions): Store;
  close(): unknown;
}

export type ErrorListener = (error: Error) => void;

/** A package's exports. Its types are not imported, since it is optional and comes in several versions. */
// biome-ignore lint/suspicious/noExplicitAny: see above
export type Package = any;

/**
 * Loads the first of `names` that is installed. The working directory's project comes first, since under npx or a
 * global install headgate itself lies elsewhere.
 */
export function loadPackage<Name extends string>(names: readonly Name[], cwd: string): [Name, Package] {
  for (const require of [createRequire(join(cwd, 'package.json')), createRequire(import.meta.url)]) {
    const name = names.find((each) => isInstalled(each, require));
    if (name === undefined) continue;
    try {
      return [name, require(name)];
    } catch (error) {
      throw new Failure(`${name} is installed, but does not load: ${(error as Error).message}`);
    }
  }
  const others = names
    .slice(1)
    .map((name) => (name === 'node:sqlite' ? 'Node 22.13 or later, which has its own' : name));
  throw new Failure(
    `This store needs a client, and none is installed. In this folder, run: npm install ${names[0]}\n` +
      `${others.length > 1 ? 'These work' : 'This works'} too: ${others.join(', ')}.`,
  );
}

function isInstalled(name: string, require: NodeJS.Require): boolean {
  try {
    require.resolve(name);
    return true;
  } catch {
    return false;
  }
}
