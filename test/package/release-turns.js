// Lets two builds play one scenario in turns, as the old and new processes of a rolling upgrade share their records.
import { playerOf } from '../model/play.js';

/** Names a `build` for every call. A permit is corrected by the build that gave it. */
export function dealCalls(scenario, builds, random) {
  const givers = new Map();
  // Long stints leave the other build much to catch up on; whole turns keep the calls that a store merges together.
  const turnChangeRate = random.pick([1, 0.5, 0.1]);
  const callChangeRate = random.pick([0, 0.3]);
  let onDuty = random.int(0, 1);
  function deal(call) {
    if (random.chance(callChangeRate)) onDuty = 1 - onDuty;
    const build = givers.get(call.permit) ?? builds[onDuty];
    if (call.id !== undefined) givers.set(call.id, build);
    return { ...call, build };
  }
  const turns = scenario.turns.map(({ at, calls }) => {
    if (random.chance(turnChangeRate)) onDuty = 1 - onDuty;
    return { at, calls: calls.map(deal) };
  });
  return { ...scenario, turns };
}

/** Turns each refund or settling of a charge older than `maxAgeMs` into a release, which leaves the charge alone. */
export function withoutLateCorrections(scenario, maxAgeMs) {
  const chargedAt = new Map();
  const turns = scenario.turns.map(({ at, calls }) => ({
    at,
    calls: calls.map((call) => {
      if (call.id !== undefined) chargedAt.set(call.id, at);
      const isLate = Math.abs(at - chargedAt.get(call.permit)) > maxAgeMs;
      return isLate ? { method: 'release', permit: call.permit } : call;
    }),
  }));
  return { ...scenario, turns };
}

/** The calls in order, in groups of neighbours that have one build. */
function stintsOf(calls) {
  const stints = [];
  for (const call of calls) {
    if (stints.at(-1)?.build !== call.build) stints.push({ build: call.build, calls: [] });
    stints.at(-1).calls.push(call);
  }
  return stints;
}

let prefixes = 0;

/**
 * A subject for dealt scenarios. `builds` has each one's `api` and `makeStore` by its name. `tally` says by the same
 * names which methods each has called, and how often it took over from the other.
 */
export function inTurns(builds) {
  const names = Object.keys(builds);
  const byName = (make) => Object.fromEntries(names.map((name) => [name, make(builds[name])]));
  const tally = byName(() => ({ takeovers: 0, methods: new Set() }));

  function makePlayer(limiterOptions) {
    const prefix = `turns${prefixes++}`;
    const players = byName(({ api, makeStore }) =>
      playerOf({ api, makeStore: (options) => makeStore({ ...options, prefix }) }, limiterOptions),
    );
    let lastBuild;
    return {
      async play({ at, calls: allCalls }) {
        const results = [];
        // Only one store keeps its calls in order, so each stint waits for the one before.
        for (const { build, calls } of stintsOf(allCalls)) {
          if (lastBuild && lastBuild !== build) tally[build].takeovers++;
          lastBuild = build;
          for (const { method } of calls) tally[build].methods.add(method);
          results.push(...(await players[build].play({ at, calls })));
        }
        return results;
      },
      end: () => Promise.all(names.map((name) => players[name].end())),
    };
  }
  return { name: `${names.join(' and ')} in turns`, makePlayer, tally };
}
