// The client under test. HEADGATE_SQLITE names it, and `npm run test:servers` starts the runtime that has it.
export const CLIENT = process.env.HEADGATE_SQLITE ?? 'better-sqlite3';

const OPENERS = {
  'better-sqlite3':
    ({ default: Database }) =>
    (file, { isReadOnly = false, hasBigInts = false }) =>
      new Database(file, { readonly: isReadOnly }).defaultSafeIntegers(hasBigInts),
  'node:sqlite':
    ({ DatabaseSync }) =>
    (file, { isReadOnly = false, hasBigInts = false }) =>
      new DatabaseSync(file, { readOnly: isReadOnly, readBigInts: hasBigInts }),
  'bun:sqlite':
    ({ Database }) =>
    (file, { isReadOnly = false, hasBigInts = false }) =>
      // Strict mode changes how parameters are bound, so it is tried along with the other unusual setting.
      new Database(file, { readonly: isReadOnly, create: !isReadOnly, safeIntegers: hasBigInts, strict: hasBigInts }),
};

const opener = OPENERS[CLIENT](await import(/* @vite-ignore */ CLIENT));

export const openDatabase = (file, options = {}) => opener(file, options);
