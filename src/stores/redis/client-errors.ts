// Reads and cleans the errors of every client.

/** Errors get logged, and some quote their command: ioredis in a property, Upstash and ACL errors in the message. */
export function rejectFitToLog(error: unknown): never {
  if (typeof error === 'object' && error !== null) Reflect.deleteProperty(error, 'command');
  const message = messageOf(error);
  // What Redis says in place of NOAUTH to a command as long as the script.
  const safe = withoutKeys(message).replace(
    /^.*unauthenticated (multi)?bulk length.*/s,
    'NOAUTH Authentication required',
  );
  throw safe === message ? error : new Error(safe);
}

export function withoutKeys(message: string): string {
  return message.replace(/, command was: .*/s, '').replace(/access the '.*' key/s, 'access a key');
}

function messageOf(error: unknown): string {
  return String((error as { message?: unknown } | null | undefined)?.message ?? error);
}

/** What the store can do about an error. Clients respell and wrap Redis's codes, so they are sought anywhere. */
export function errorKind(error: unknown): 'no-script' | 'cross-slot' | 'try-again' | 'other' {
  const message = messageOf(error);
  if (/\bNOSCRIPT\b|\bNoScriptError\b/.test(message)) return 'no-script';
  if (/\bCROSSSLOT\b|\bCrossSlot\b|keys that do not hash to the same slot/.test(message)) return 'cross-slot';
  // A script that reaches for a key of a migrating slot is told that the key is not local.
  if (/\bTRYAGAIN\b|\bTryAgain\b|access a non local key/.test(message)) return 'try-again';
  return 'other';
}

/**
 * Glide and node-redis 4 send ASKING apart from its command, so in a migration concurrent commands use up each other's
 * and run out of redirections. Such a command has not run, since these clients never send one twice.
 */
export function rejectRedirectAsTryAgain(error: unknown): never {
  const message = messageOf(error);
  throw /^(ASK|MOVED) \d|\b(Ask|Moved): \d/.test(message) ? new Error(`TRYAGAIN after ${message}`) : error;
}
