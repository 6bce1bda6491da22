// Opens a SQLite file, with better-sqlite3 or the runtime's own client.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { sqliteStore } from '../../stores/sqlite/index.ts';
import { type Client, loadPackage } from './client.ts';

export function connectSqlite(path: string, cwd: string, mayCreate: boolean): Client {
  const builtIn = 'bun' in process.versions ? 'bun:sqlite' : 'node:sqlite';
  const [, loaded] = loadPackage(['better-sqlite3', builtIn], cwd);
  const file = path === ':memory:' ? path : resolve(cwd, path);
  if (!mayCreate && !existsSync(file)) throw new Error('There is no such file');
  const Database = loaded.DatabaseSync ?? loaded.Database ?? loaded;
  const database = new Database(file);
  return { makeStore: (options) => sqliteStore({ database, ...options }), close: () => database.close() };
}
