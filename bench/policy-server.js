// A hello-world in Express behind ten rules, as a policy or in code. Three of them apply to GET /api/search.
import express from 'express';
import { memoryStore } from 'headgate';
import { rateLimit } from 'headgate/express';
import { parsePolicy } from 'headgate/policy';

const isPost = (req) => req.method === 'POST';
const isGet = (req) => req.method === 'GET' || req.method === 'HEAD';
const under = (prefix) => (req) => req.path.startsWith(prefix);

/** Each is a name, a match, the same as a function, and perhaps a key in both forms. */
const RULES = [
  ['everyone'],
  ['login', { method: 'POST', path: '/login' }, (req) => isPost(req) && req.path === '/login'],
  ['signup', { method: 'POST', path: '/signup' }, (req) => isPost(req) && req.path === '/signup'],
  ['password', { method: 'POST', path: '/password/**' }, (req) => isPost(req) && req.path.startsWith('/password/')],
  ['api', { path: '/api/**' }, under('/api/'), 'query:key', (req) => req.query.key],
  ['search', { method: 'GET', path: '/api/search' }, (req) => isGet(req) && req.path === '/api/search'],
  ['export', { path: '/api/reports/:id/export' }, (req) => /^\/api\/reports\/[^/]+\/export$/.test(req.path)],
  ['files', { path: '/files/**' }, under('/files/')],
  ['admin', { host: 'admin.shop.example' }, (req) => req.headers.host === 'admin.shop.example'],
  ['hooks', { path: '/hooks/**' }, under('/hooks/'), 'global', () => 'global'],
];
const limits = '1000000000/day';
const store = memoryStore();

const OPTIONS = {
  policy: () => ({
    store,
    policy: parsePolicy({ rules: RULES.map(([name, match, , key]) => ({ name, match, key, limits })) }),
  }),
  code: () => ({
    rules: RULES.map(([name, , applies, , key]) => ({
      name,
      skip: applies && ((req) => !applies(req)),
      key,
      limits,
      store,
    })),
  }),
};

const app = express().use(rateLimit(OPTIONS[JSON.parse(process.argv[2]).form]()));
app.get('/api/search', (req, res) => res.send(req.headers['x-show'] ? req.rateLimit.limits : 'hello'));
const server = app.listen(0, '127.0.0.1', () => process.send(server.address().port));
process.on('message', () => process.send(process.cpuUsage()));
process.on('disconnect', () => process.exit());
