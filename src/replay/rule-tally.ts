// What one rule saw: its requests and refusals, in all and by key.

import { Cache } from '../limits/cache.ts';
import { ownCopy } from '../limits/text.ts';
import { KeyNumbers, KeyRoom, lengthened, MAX_KEYS } from './key-numbers.ts';

/** Room kept back, so that the most refused are still found in a log with too many keys. */
const MAX_FURTHER_REFUSED_KEYS = 200_000;
const MAX_AGENT_LENGTH = 256;
const MAX_SHARED_AGENTS = 10_000;

/** What the tallies of one run share, which bounds them together. */
export class TallyRoom {
  readonly keys: KeyRoom;
  readonly refusedKeys = new KeyRoom(MAX_FURTHER_REFUSED_KEYS);
  readonly #agents = new Cache<string>(MAX_SHARED_AGENTS);

  constructor(maxKeys = MAX_KEYS) {
    this.keys = new KeyRoom(maxKeys);
  }

  /** A copy to keep. Many clients have the same agent, so they get the same copy. */
  keep(agent: string): string {
    const copy = ownCopy(agent);
    return this.#agents.get(copy) ?? this.#agents.set(copy, copy);
  }
}

interface Refusals {
  count: number;
  /** That of most of the refusals, if any is: the lead of Boyer and Moore's majority vote. */
  agent: string;
  agentLead: number;
  hasOtherAgents: boolean;
}

export interface RefusedKey {
  /** As `keyText` spells it. */
  readonly text: string;
  readonly requests: number;
  readonly refused: number;
  /** Empty if the log has none. */
  readonly agent: string;
  readonly hasOtherAgents: boolean;
}

export class RuleTally {
  matched = 0;
  refused = 0;
  readonly keys = new KeyNumbers();
  #requests: Float64Array = new Float64Array(0);
  readonly #refusals = new Map<number, Refusals>();
  readonly #room: TallyRoom;

  constructor(room: TallyRoom) {
    this.#room = room;
  }

  get keysRefused(): number {
    return this.#refusals.size;
  }

  /** Returns the key's number, if there was room for it. */
  add(key: string, isRefused: boolean, agent: string | undefined): number | undefined {
    this.matched++;
    let number = this.keys.numberOf(key, this.#room.keys);
    if (isRefused) {
      this.refused++;
      number ??= this.keys.numberOf(key, this.#room.refusedKeys);
    }
    if (number === undefined) return undefined;
    if (number >= this.#requests.length) this.#requests = lengthened(this.#requests, number + 1);
    this.#requests[number]++;
    if (isRefused) this.#addRefusal(number, agent?.slice(0, MAX_AGENT_LENGTH) ?? '');
    return number;
  }

  /** Among equals, those seen first. */
  mostRefused(count: number): RefusedKey[] {
    const ranked = [...this.#refusals].sort(([a, ofA], [b, ofB]) => ofB.count - ofA.count || a - b).slice(0, count);
    const texts = new Map(ranked.map(([number]) => [number, '']));
    for (const [text, number] of this.keys.entries()) if (texts.has(number)) texts.set(number, text);
    return ranked.map(([number, { count: refused, agent, hasOtherAgents }]) => ({
      text: texts.get(number) as string,
      requests: this.#requests[number],
      refused,
      agent,
      hasOtherAgents,
    }));
  }

  #addRefusal(number: number, agent: string): void {
    const refusals = this.#refusals.get(number);
    if (refusals === undefined) {
      this.#refusals.set(number, { count: 1, agent: this.#room.keep(agent), agentLead: 1, hasOtherAgents: false });
      return;
    }
    refusals.count++;
    if (refusals.agent === agent) {
      refusals.agentLead++;
      return;
    }
    refusals.hasOtherAgents = true;
    if (--refusals.agentLead >= 0) return;
    refusals.agent = this.#room.keep(agent);
    refusals.agentLead = 1;
  }
}
