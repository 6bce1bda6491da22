// Numbers may arrive as text: all of them from ioredis with `stringNumbers`, and some from Dragonfly, whose Lua 5.4 has
// both integers and floats, and which sends a float as text in RESP2.

/** The script's own text always starts with a letter. Fractions are cut off, as Redis does. */
export function restoreNumbers(reply: unknown): unknown {
  if (Array.isArray(reply)) return reply.map(restoreNumbers);
  // Adding 0 turns -0 into 0.
  return typeof reply === 'string' && /^-?\d/.test(reply) ? Math.trunc(Number(reply)) + 0 : reply;
}

/**
 * The time that starts a reply comes of a division, so it is a float: if that arrives as a number, all do. A status in
 * its place is an integer, and says nothing of the rest.
 */
export function restoreNumbersAfterTime(reply: unknown): unknown {
  const first = Array.isArray(reply) ? reply[0] : undefined;
  return typeof first === 'number' && first > 0 ? reply : restoreNumbers(reply);
}
