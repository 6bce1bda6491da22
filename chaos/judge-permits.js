import { KEYS, PLACES } from './setup.js';

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function mostHeldAtOnce(permits) {
  const changes = permits.flatMap(({ heldFrom, heldUntil }) => [
    [heldFrom, 1],
    [heldUntil, -1],
  ]);
  changes.sort(([a, changeOfA], [b, changeOfB]) => a - b || changeOfA - changeOfB);
  let held = 0;
  return changes.reduce((most, [, change]) => {
    held += change;
    return Math.max(most, held);
  }, 0);
}

/** For each permit and key, what Redis's log holds less what it should. */
function errorsOf(permits, lives) {
  const errors = new Map();
  const add = (name, amount) => errors.set(name, (errors.get(name) ?? 0) + amount);
  for (const { id, keys, cost } of permits) for (const key of keys) add(`${id} ${key}`, -cost);
  for (const { key, permitLog } of lives.flat()) for (const { label, cost } of permitLog) add(`${label} ${key}`, cost);
  return [...errors.values()];
}

/** Compares what each permit's holder did with what Redis holds. Gives rows as `judgeCalls` does. */
export function judgePermits({ reports, lives }) {
  const permits = reports.flatMap((report) => report.permits);
  const granted = permits.filter(({ heldFrom }) => heldFrom !== undefined);
  const placed = granted.filter(({ isPlain }) => !isPlain);
  const plain = granted.filter(({ isPlain }) => isPlain);
  const on = (key, some) => some.filter(({ keys }) => keys.includes(key));
  const errors = errorsOf(placed, lives);
  const plainErrorOn = (key, index) =>
    Math.abs(sum(lives.map((life) => life[index].plainUsed)) - sum(on(key, plain).map(({ cost }) => cost)));
  return [
    ['permits asked for', permits.length],
    ['granted by Redis', granted.length],
    ['most places held on one key', Math.max(...KEYS.map((key) => mostHeldAtOnce(on(key, placed)))), PLACES],
    ['places stranded', sum(lives.flat().map(({ placesHeld }) => placesHeld)), 0],
    ['permits that cost too much in the end', errors.filter((error) => error > 0).length, 0],
    ['permits that cost too little', errors.filter((error) => error < 0).length, 0],
    ["error in the plain permits' totals", sum(KEYS.map(plainErrorOn)), 0],
  ];
}
