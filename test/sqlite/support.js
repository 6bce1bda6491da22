import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createLimiter, fixedWindow } from 'headgate';
import { sqliteStore } from 'headgate/sqlite';
import { afterAll } from 'vitest';
import { openDatabase } from './client/index.js';

function close(database) {
  try {
    database.close();
  } catch (error) {
    // node:sqlite objects to one that its test has closed.
    if (error.code !== 'ERR_INVALID_STATE') throw error;
  }
}

/** Gives the calling test file new database files and connections, and removes them at its end. */
export function useFiles() {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-sqlite-'));
  const databases = [];
  let files = 0;
  afterAll(() => {
    for (const database of databases) close(database);
    rmSync(folder, { recursive: true, force: true });
  });
  const newFile = () => join(folder, `${files++}.db`);
  function open(file = newFile(), options = {}) {
    databases.push(openDatabase(file, options));
    return databases.at(-1);
  }
  return { newFile, open };
}

/** A limiter whose window cannot end during a test, and which throws rather than hide a failure. */
export function limiterOn(database, { limit = 10, onStoreError = 'throw', ...options } = {}) {
  const store = sqliteStore({ database, timeout: '30s', ...options });
  const limits = fixedWindow({ limit, per: '1d', align: 'first-call' });
  return createLimiter({ name: 'test', limits, store, onStoreError });
}

export const usedOf = async (limiter, key = 'k') => (await limiter.peek(key)).limits[0].used;

/** The first column of a query's first row. */
export const valueIn = (database, sql) => Object.values(database.prepare(sql).all()[0])[0];
