// A seeded access log in the combined format. `node bench/log-generator.js FILE LINES` writes one.
import { closeSync, openSync, writeSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { randomFrom } from './random.js';

const START_MS = Date.UTC(2026, 2, 1);
const REQUESTS_PER_SECOND = 200;
const LINES_PER_WRITE = 5000;

const AGENTS = [
  'Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36',
  'Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E148 Safari/604.1',
  'Mozilla/5.0 (X11; Linux x86_64; rv:142.0) Gecko/20100101 Firefox/142.0',
  'Mozilla/5.0 (compatible; ExampleBot/2.1; +https://bot.example/)',
  'python-requests/2.32.3',
];

/** One client in ten has IPv6. */
function addressOf(client) {
  if (client % 10 === 9) return `2001:db8:${(client >> 8).toString(16)}:${((client & 255) << 8).toString(16)}::1`;
  return `198.${18 + (client >> 16)}.${(client >> 8) & 255}.${client & 255}`;
}

function requestOf(random) {
  const [kind, id] = [random(), Math.floor(random() * 2000)];
  if (kind < 0.02) return `"POST /login HTTP/1.1" ${id % 4 === 0 ? 401 : 302} 0`;
  if (kind < 0.4) return `"GET /api/items/${id}?fields=name,price HTTP/1.1" 200 ${300 + id}`;
  if (kind < 0.7) return `"GET /assets/app-${id % 50}.js HTTP/2.0" ${id % 3 === 0 ? 304 : 200} 48211`;
  return `"GET /products/${id} HTTP/2.0" ${id % 40 === 0 ? 404 : 200} ${9000 + id}`;
}

function timeOf(second) {
  const [, day, month, year, clock] = new Date(START_MS + second * 1000).toUTCString().split(' ');
  return `[${day}/${month}/${year}:${clock} +0000]`;
}

/** Half of the requests are spread evenly over the clients, and half favour a few. One line in 100 is up to 30 s late. */
export function writeLog(path, { lines, clients = 100_000, seed = 1 }) {
  const random = randomFrom(seed);
  const file = openSync(path, 'w');
  let [text, time] = ['', ''];
  for (let line = 0; line < lines; line++) {
    const second = Math.floor(line / REQUESTS_PER_SECOND);
    if (line % REQUESTS_PER_SECOND === 0) time = timeOf(second);
    const client = line % 2 === 0 ? (line / 2) % clients : Math.floor(clients ** random()) - 1;
    const stamp = random() < 0.01 ? timeOf(second - Math.floor(random() * 30)) : time;
    const referer = random() < 0.5 ? '-' : 'https://shop.example/products';
    text += `${addressOf(client)} - - ${stamp} ${requestOf(random)} "${referer}" "${AGENTS[client % AGENTS.length]}"\n`;
    if ((line + 1) % LINES_PER_WRITE === 0 || line + 1 === lines) {
      writeSync(file, text);
      text = '';
    }
  }
  closeSync(file);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeLog(process.argv[2], { lines: Number(process.argv[3]) });
