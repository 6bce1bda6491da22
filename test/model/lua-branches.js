// Finds the branches in the Lua's source, and has Redis note each that a test takes.
import { linesOf, sourceOf } from '../../scripts/lua/assemble.js';
import { runningScript } from '../support/changed-script.js';

const TAKEN_KEY = 'branches taken';
/** Text and comments come first, so that the words in them are passed over. */
const WORDS = /'[^']*'|--.*|\b(?:if|elseif|while|for|then|do|and|or)\b/g;

/**
 * A condition has two branches, and a loop's body is one. So is what follows an `and` or an `or`, which is how Lua
 * chooses between values.
 */
function withProbes(lines, branches) {
  const open = [];
  return lines.map((line) => {
    const text = line.text.replace(WORDS, (word, column) => {
      const add = (way) => branches.push({ ...line, column, way });
      if (word === 'and' || word === 'or') return `${word} took(${add(`after '${word}'`)}, ${word === 'and'}) ${word}`;
      if (word === 'if' || word === 'elseif') {
        const number = add('true');
        add('false');
        return `${word} chose(${number},`;
      }
      if (word === 'then') return ') then';
      if (word === 'while' || word === 'for') open.push(add('body'));
      return word === 'do' && open.length > 0 ? `do took(${open.pop()})` : word;
    });
    return { ...line, text };
  });
}

/** Watches the Lua files whose names match. `clientOf` makes an ioredis client run the script with its probes. */
export function watchBranches(fileNames) {
  const branches = [];
  const lines = linesOf('main');
  const probed = withProbes(
    lines.filter(({ name }) => fileNames.test(name)),
    branches,
  );
  if (branches.length === 0) throw new Error(`No Lua file that has a branch matches ${fileNames}.`);
  const source = `local taken = {}
    local function took(number, value) taken[number] = true return value end
    local function chose(number, value) taken[value and number or number + 1] = true return value end
    local reply = (function() ${sourceOf(lines.map((line) => (fileNames.test(line.name) ? probed.shift() : line)))}
    end)()
    local numbers = {}
    for number in pairs(taken) do numbers[#numbers + 1] = number end
    if #numbers > 0 then redis.call('SADD', '${TAKEN_KEY}', unpack(numbers)) end
    return reply`;

  return {
    clientOf: (client) => runningScript(client, source),
    /** The branches that no script on this server has taken. */
    async notTaken(client) {
      const taken = new Set((await client.smembers(TAKEN_KEY)).map(Number));
      return branches.filter((_, index) => !taken.has(index + 1));
    },
  };
}

export const describeBranch = ({ name, number, column, way, text }) =>
  `${name}.lua:${number}:${column + 1}, ${way}: ${text.trim()}`;
