import { bytesToHex, hexToBytes } from '@noble/hashes/utils';

// Several times quicker where there is one. A browser that runs PGlite has none.
const { Buffer } = globalThis as Partial<typeof globalThis>;

export const toHex: (bytes: Uint8Array) => string = Buffer
  ? (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('hex')
  : bytesToHex;

export const fromHex: (hex: string) => Uint8Array = Buffer ? (hex) => Buffer.from(hex, 'hex') : hexToBytes;
