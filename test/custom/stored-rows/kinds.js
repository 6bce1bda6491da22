// The kinds of record that Redis's fixture holds, as rows.
import { createLimiter } from 'headgate';
import { customStore } from 'headgate/store';
import { KINDS, setUpKind } from '../../redis/stored-records/kinds.js';
import { mapDriver } from '../../support/map-driver.js';

export const ROW_KINDS = Object.entries(KINDS).filter(([, { isOfFirstRelease }]) => !isOfFirstRelease);

/** `hexById` is what the store starts with. */
export function setUpRowKind(name, hexById = {}) {
  const rows = new Map(Object.entries(hexById).map(([id, hex]) => [id, { bytes: Buffer.from(hex, 'hex') }]));
  const redisStore = ({ client: _, ...options }) => customStore(mapDriver(rows), options);
  // A receipt's id is random, and only the process that wrote it reads it.
  const dump = () =>
    Object.fromEntries(
      [...rows].filter(([id]) => id[0] !== ':').map(([id, { bytes }]) => [id, Buffer.from(bytes).toString('hex')]),
    );
  return { ...setUpKind(undefined, name, {}, { createLimiter, redisStore }), dump };
}
