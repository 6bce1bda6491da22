// Finds the word that was probably meant.

const MAX_WORD_LENGTH = 40;

/** Words from other tools' files, each with ours in the order to try them. */
const OUR_WORDS = new Map<string, readonly string[]>(
  [
    ['allow allowlist whitelist skip ignore bypass', 'exempt not'],
    ['block blocklist blacklist denylist ban bantime blockduration', 'deny blockFor'],
    ['rate max requests points', 'limit capacity limits'],
    ['window windowms period interval duration', 'per limits'],
    ['ip ips cidr cidrs client remoteaddr', 'address'],
    ['url uri route routes prefix endpoint', 'path'],
    ['domain hostname', 'host'],
    ['verb', 'method'],
    ['when if', 'match'],
    ['except exclude unless', 'not exempt'],
    ['by per', 'key'],
    ['id', 'name'],
    ['dryrun', 'shadow'],
    ['weight', 'cost'],
    ['plans', 'tiers'],
    ['type', 'algorithm'],
    ['tz zone', 'timeZone'],
    ['errors failed', 'failures'],
    ['open', 'allow'],
    ['closed', 'deny'],
  ].flatMap(([theirs, ours]) => theirs.split(' ').map((word) => [word, ours.split(' ')] as const)),
);

const bare = (word: string): string => word.toLowerCase().replace(/[\s_-]/g, '');

export function nearest(word: string, choices: readonly string[]): string | undefined {
  if (word.length > MAX_WORD_LENGTH) return undefined;
  const given = bare(word);
  const known = OUR_WORDS.get(given)?.find((ours) => choices.includes(ours));
  if (known !== undefined) return known;
  let best: string | undefined;
  let bestDistance = given.length <= 4 ? 2 : 3;
  for (const choice of choices) {
    const distance = choice.length > MAX_WORD_LENGTH ? Infinity : editDistance(given, bare(choice));
    if (distance < bestDistance) [best, bestDistance] = [choice, distance];
  }
  return best;
}

/** A sentence that offers the nearest choice, or else all of them. */
export function adviceOn(word: string, choices: readonly string[]): string {
  const meant = nearest(word, choices);
  return meant === undefined ? `Write one of ${choices.slice(0, 20).join(', ')}.` : `Did you mean ${meant}?`;
}

/** The fewest letters to add, drop, change or swap with a neighbour. */
function editDistance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, index) => index)];
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      row[j] = Math.min(rows[i - 1][j] + 1, row[j - 1] + 1, rows[i - 1][j - 1] + Number(a[i - 1] !== b[j - 1]));
      if (i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1])
        row[j] = Math.min(row[j], rows[i - 2][j - 2] + 1);
    }
    rows.push(row);
  }
  return rows[a.length][b.length];
}
