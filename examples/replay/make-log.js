// Prints an hour of a made-up shop's traffic as an nginx log, the same each time:
//   node examples/replay/make-log.js > access.log

const START_MS = Date.UTC(2026, 2, 2, 9);
const HOUR_SECONDS = 3600;
const BROWSERS = [
  'Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0',
  'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36',
  'Mozilla/5.0 (Macintosh) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.0 Safari/605.1.15',
];

let seed = 7;
function random() {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647;
}
const upTo = (most) => 1 + Math.floor(random() * most);

const requests = [];
const clientOf = (address, agent) => (second, request, status) =>
  requests.push({ second, address, agent, request, status });

/** Visitors read a few pages, each with its pictures. Some sign in, and some of those mistype first. */
for (let visitor = 0; visitor < 1200; visitor++) {
  const address = visitor < 250 ? `192.0.2.${visitor + 1}` : `2001:db8:${visitor.toString(16)}::1`;
  const send = clientOf(address, BROWSERS[visitor % BROWSERS.length]);
  let second = (1.2 * random() ** 0.8 - 0.15) * HOUR_SECONDS;
  const after = (seconds) => (second += seconds);
  if (random() < 0.15) {
    while (random() < 0.3) send(after(4 + upTo(8)), 'POST /login', 401);
    send(after(upTo(8)), 'POST /login', 200);
  }
  do {
    const item = upTo(900);
    send(after(2 + upTo(30)), `GET /items/${item}`, 200);
    for (let left = upTo(upTo(8)); left > 1; left--) send(second + random(), `GET /pictures/${item}-${left}.jpg`, 200);
  } while (random() < 0.72);
}

function repeat(fromMinute, toMinute, perMinute, send) {
  for (let second = fromMinute * 60; second < toMinute * 60; second += ((0.5 + random()) * 60) / perMinute)
    send(second);
}

const crawler = clientOf('203.0.113.50', 'Mozilla/5.0 (compatible; ExampleBot/2.1; +https://bot.example)');
repeat(12, 21, 300, (second) => crawler(second, `GET /items/${upTo(900)}`, 200));
const guesser = clientOf('203.0.113.99', 'python-requests/2.32.3');
repeat(33, 40, 70, (second) => guesser(second, 'POST /login', 401));
const customer = clientOf('198.51.100.7', 'StockSync/4.2');
repeat(50, 52, 150, (second) => customer(second, `GET /api/stock/${upTo(900)}`, 200));
const monitor = clientOf('10.0.0.2', 'kube-probe/1.33');
for (let second = 0; second < HOUR_SECONDS; second += 10) monitor(second, 'GET /health', 200);

function lineOf({ second, address, agent, request, status }) {
  const [, day, month, year, time] = new Date(START_MS + second * 1000).toUTCString().split(' ');
  return `${address} - - [${day}/${month}/${year}:${time} +0000] "${request} HTTP/1.1" ${status} 512 "-" "${agent}"`;
}

const inHour = requests.filter(({ second }) => second >= 0 && second < HOUR_SECONDS);
console.log(
  inHour
    .sort((a, b) => a.second - b.second)
    .map(lineOf)
    .join('\n'),
);
