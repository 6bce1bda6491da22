import { expect } from 'vitest';
import { fileWith, headgate } from '../cli/support.js';

export const START_MS = Date.UTC(2026, 2, 2, 9);

/** `count` requests, each with the fields of `fields(index)`, or of `fields` itself. */
export const times = (count, fields = {}) =>
  Array.from({ length: count }, (_, index) => (typeof fields === 'function' ? fields(index) : fields));

/** Caddy's JSON, which has milliseconds and every header. `at` is milliseconds into the log. */
export function caddyLog(requests) {
  const lineOf = ({ at = 0, address = '192.0.2.1', request = 'GET /', status = 200, agent, headers = {} }) => {
    const [method, uri] = request.split(' ');
    const all = Object.entries({ ...(agent && { 'User-Agent': agent }), ...headers });
    return JSON.stringify({
      // The fraction tells that the log has milliseconds, even where every request is on a whole second.
      ts: (START_MS + at + 0.25) / 1000,
      logger: 'http.log.access',
      msg: 'handled request',
      request: {
        client_ip: address,
        method,
        host: 'shop.test',
        uri,
        headers: Object.fromEntries(all.map(([name, value]) => [name, [value]])),
      },
      duration: 0,
      status,
    });
  };
  return requests.map((request) => `${lineOf(request)}\n`).join('');
}

/** nginx's combined format, which has whole seconds. */
export function nginxLog(requests) {
  const lineOf = ({ at = 0, address = '192.0.2.1', request = 'GET /', status = 200, agent = '-', forwardedFor }) => {
    const [, day, month, year, time] = new Date(START_MS + at).toUTCString().split(' ');
    const last = forwardedFor === undefined ? '' : ` "${forwardedFor}"`;
    return `${address} - - [${day}/${month}/${year}:${time} +0000] "${request} HTTP/1.1" ${status} 2 "-" "${agent}"${last}`;
  };
  return requests.map((request) => `${lineOf(request)}\n`).join('');
}

/** The flags for rate text, or for a policy given as an object. */
export const flagsFor = (policy) =>
  typeof policy === 'string' ? ['--limits', policy] : ['--policy', fileWith(JSON.stringify(policy), 'policy.json')];

export async function jsonOf(args, log) {
  const { status, stdout, stderr } = await headgate([...args, '--json'], { stdin: log });
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

export const replayed = (log, policy, ...flags) => jsonOf(['replay', '-', ...flagsFor(policy), ...flags], log);
export const suggested = (log, ...flags) => jsonOf(['suggest', '-', ...flags], log);

/** What a terminal or a page would obey, if it were not escaped. */
export const HOSTILE_TEXTS = [
  '</script><script>window.isHacked = true</script>',
  '"><img src=//elsewhere.test/x onerror="window.isHacked = true">',
  "'><!-- $& $1 &lt;b&gt;",
  '\x1b[2J\x1b]0;title\x07\r\nforged line\x9b31m\x00',
  'abc\u202efdp.exe\u2066\u200b\u2028',
  '日本語のブラウザ'.repeat(40),
  `Z${'\u0301\u0316'.repeat(100)}algo`,
  'x'.repeat(3000),
];
