import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { POLICY } from '../service/support.js';
import { fileWith, headgate, scratchFolder } from './support.js';

const COMMANDS = 'init check serve list inspect block unblock reset set-limits clear-limits'.split(' ');
const STORE = ['--store', 'sqlite::memory:'];

test.each(COMMANDS)('the help lists %s, whose own help has an example', async (name) => {
  expect((await headgate(['--help'])).stdout).toMatch(new RegExp(`^  ${name} `, 'm'));
  const help = await headgate([name, '--help']);
  expect(help).toEqual({ status: 0, stdout: expect.stringContaining(`Examples:\n  headgate ${name}`), stderr: '' });
});

test("--version is the package's", async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(await headgate(['--version'])).toEqual({ status: 0, stdout: `${version}\n`, stderr: '' });
});

test.each([
  [[], /Usage: headgate/],
  [['sevre'], /Did you mean serve/],
  [['check'], /missing required argument 'policy'.*\nRun headgate check --help/],
  [['check', 'a.yaml', 'POST', '/login'], /too many arguments/],
  [['check', 'a.yaml', 'login'], /such as 'POST \/login'/],
  [['check', 'a.yaml', '--address', '192.0.2.1'], /describe a request/],
  [['check', 'a.yaml', '/', '--address', 'here'], /one IP address/],
  [['serve', 'a.yaml', '--port', '65536'], /from 0 to 65535/],
  [['serve', 'a.yaml', '--host', ''], /0\.0\.0\.0 for all/],
  [['serve', 'a.yaml', '--allow-from', '10.0.0.0/33'], /addresses or ranges/],
  [['serve', 'a.yaml', '--trust-proxy', 'true'], /number of proxies/],
  [['serve', 'a.yaml', '--value', 'plan'], /NAME=HEADER/],
  [['serve', 'a.yaml', '--timeout', 'soon'], /not a duration/],
  [['serve', 'a.yaml', '--table', 't'], /--table is for postgres and sqlite stores, but the store is memory/],
  [['list', 'api'], /give --store, or set HEADGATE_STORE/],
  [['list', 'api', '--store', 'memory'], /cannot be reached from outside/],
  [['list', 'api', '--state', 'limited', ...STORE], /Add --policy or --limits/],
  [['list', 'api', '--tier', 'pro', ...STORE], /--tier needs --policy/],
  [['list', 'api', '--\x1b[2J'], /unknown option '--\\u001b\[2J'/],
])('%j is bad usage', async (args, message) => {
  expect(await headgate(args)).toEqual({ status: 2, stdout: '', stderr: expect.stringMatching(message) });
});

test('colour is for a terminal, and NO_COLOR turns it off', async () => {
  const args = ['check', fileWith(POLICY), '/health'];
  const hasColour = async (options) => (await headgate(args, options)).stdout.includes('\x1b[');
  expect(await hasColour({ isTTY: true })).toBe(true);
  expect(await hasColour({ isTTY: true, env: { NO_COLOR: '1' } })).toBe(false);
  expect(await hasColour({ isTTY: false })).toBe(false);
});

describe('init', () => {
  test('writes a policy that is valid with no warning, and with its comments taken up too', async () => {
    const cwd = scratchFolder();
    const path = join(cwd, 'headgate.yaml');
    expect(await headgate(['init'], { cwd })).toMatchObject({ status: 0, stdout: expect.stringContaining('Wrote') });
    expect(await headgate(['check', path])).toEqual({
      status: 0,
      stdout: `${path} is valid: 2 rules, 1 exempt.\n`,
      stderr: '',
    });
    writeFileSync(path, readFileSync(path, 'utf8').replace(/# (?=deny:|- name| {2})/g, ''));
    expect((await headgate(['check', path])).stdout).toContain('3 rules, 1 deny, 1 exempt');
  });

  test('never overwrites', async () => {
    const path = fileWith('mine');
    expect(await headgate(['init', path])).toMatchObject({ status: 1, stderr: expect.stringContaining('exists') });
    expect(readFileSync(path, 'utf8')).toBe('mine');
  });
});

describe('check', () => {
  const check = (...args) => headgate(['check', fileWith(POLICY), ...args]);

  test('fails with every mistake and its line', async () => {
    const { status, stdout, stderr } = await headgate([
      'check',
      fileWith('rules:\n  - name: a\n    limits: 5/mni\n    kye: path'),
    ]);
    expect([status, stdout, stderr]).toEqual([1, '', expect.stringMatching(/3\b.*mni.*\n.*4\b.*kye/)]);
    expect(await headgate(['check', 'nowhere.yaml'])).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/nowhere/),
    });
  });

  test('warns of a key that clients choose, and notes what serve would refuse', async () => {
    const policy = 'rules: [{ name: a, key: "header:x-key", limits: 5/min, count: failures }]';
    const { status, stderr } = await headgate(['check', fileWith(policy)]);
    expect([status, stderr]).toEqual([0, expect.stringMatching(/^warning: .*x-key.*\n.*count: failures.*serve/)]);
  });

  test('says which rules and keys apply to a request', async () => {
    const { stdout } = await check('get /api/x', '--header', 'X-Api-Key: a\x1bb', '--value', 'plan=pro');
    expect(stdout.split('\n')).toEqual([
      'GET /api/x from 192.0.2.1 is counted by 2 rules:',
      '',
      'Rule      Key                Tier  Cost  Limits',
      'everyone  address 192.0.2.1  -     1     100/hour',
      'api       "a\\u001bb"         pro   1     3/hour',
      '',
    ]);
    expect((await check('/health')).stdout).toContain('is exempt');
    expect((await check('/health', '--address', '203.0.113.9')).stdout).toContain('is denied');
  });

  test('warns of a tier that the rule does not have, but not of one that is missing', async () => {
    expect((await check('/api/x', '--value', 'plan=Pro')).stderr).toMatch(/value:plan names no tier .* It has 'pro'/);
    expect((await check('/api/x')).stderr).toBe('');
  });

  test('gives one JSON value', async () => {
    const { stdout } = await check('POST https://shop.example//login', '--address', '2001:db8::1', '--json');
    const key = { address: '2001:db8::/56' };
    expect(JSON.parse(stdout)).toMatchObject({
      valid: true,
      rules: ['everyone', 'login', 'api'],
      request: { outcome: 'counted', rules: ['everyone', 'login'].map((name) => ({ name, key })) },
    });
  });
});
