// Counts what each run of the Redis script asks of Redis, which stands for its time where a test must not measure that.
import { linesOf, sourceOf } from '../../scripts/lua/assemble.js';
import { runningScript } from './changed-script.js';

const WORK_KEY = 'work of each script';
const SOURCE = `local server, words, bytes = redis, 0, 0
  local function count(...)
    for _, word in pairs({ ... }) do
      if type(word) == 'table' then count(unpack(word)) else words, bytes = words + 1, bytes + #tostring(word) end
    end
    return ...
  end
  local redis = {
    call = function(...) return count(server.call(count(...))) end,
    pcall = function(...) return count(server.pcall(count(...))) end,
    sha1hex = server.sha1hex,
  }
  local reply = (function() ${sourceOf(linesOf('main'))}
  end)()
  server.call('RPUSH', '${WORK_KEY}', cjson.encode({ words = words, bytes = bytes }))
  return reply`;

/** An ioredis client whose scripts are counted. */
export const counting = (client) => runningScript(client, SOURCE);

/** For each script that `work` has a counting client run, the words and bytes of its commands and their replies. */
export async function workOfScripts(client, work) {
  await client.del(WORK_KEY);
  await work();
  return (await client.lrange(WORK_KEY, 0, -1)).map((text) => JSON.parse(text));
}
