import { expect, onTestFinished, test } from 'vitest';
import { createApp } from '../../examples/login/app.js';
import { startServer } from '../../scripts/start-server.js';
import { inTurn, onEachStore, serve, times } from './recipe.js';

const RIGHT = 'correct horse';

function post(url, { email = 'user@example.com', password = 'wrong', from } = {}) {
  return fetch(`${url}/login`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...(from && { 'x-forwarded-for': from }) },
    body: JSON.stringify({ email, password }),
  });
}

onEachStore((freshStore) => {
  async function start() {
    const { store, clock } = freshStore();
    const url = `http://${await serve(createApp(store).set('trust proxy', 'loopback'))}`;
    return { url, clock, login: async (attempt) => (await post(url, attempt)).status };
  }

  test('the sixth guess locks the account for 15 minutes, for that address only', async () => {
    const { url, clock, login } = await start();
    expect(await inTurn(6, () => login())).toEqual([...times(5, 401), 429]);
    expect((await post(url, { password: RIGHT })).headers.get('retry-after')).toBe('900');
    expect(await login({ password: RIGHT, from: '192.0.2.2' })).toBe(200);
    clock.advance(899_999);
    expect(await login({ password: RIGHT })).toBe(429);
    clock.advance(1);
    expect(await login({ password: RIGHT })).toBe(200);
  });

  test('each further lockout is longer, until a login', async () => {
    const { url, clock, login } = await start();
    async function sitOutLockout() {
      expect(await inTurn(5, () => login())).toEqual(times(5, 401));
      const seconds = Number((await post(url)).headers.get('retry-after'));
      clock.advance(seconds * 1000);
      return seconds;
    }
    expect(await inTurn(4, sitOutLockout)).toEqual([900, 3600, 86_400, 86_400]);
    expect(await login({ password: RIGHT })).toBe(200);
    expect(await sitOutLockout()).toBe(900);
  });

  test('of 50 guesses at once, 5 are checked, and the rest earn only the first lockout', async () => {
    const { url, login } = await start();
    const statuses = await Promise.all(Array.from({ length: 50 }, () => login()));
    expect(statuses.sort()).toEqual([...times(5, 401), ...times(45, 429)]);
    expect((await post(url)).headers.get('retry-after')).toBe('900');
  });

  test("a login forgets the account's failures", async () => {
    const { login } = await start();
    await inTurn(4, () => login());
    expect(await login({ password: RIGHT })).toBe(200);
    expect(await inTurn(6, () => login())).toEqual([...times(5, 401), 429]);
  });

  test('an address gets 20 failures over all accounts, and a login neither adds to them nor clears them', async () => {
    const { login } = await start();
    const guess = (index) => login({ email: `user${index}@example.com` });
    expect(await inTurn(19, guess)).toEqual(times(19, 401));
    expect(await login({ password: RIGHT })).toBe(200);
    // The login's refund follows its response.
    await expect.poll(() => guess(19)).toBe(401);
    expect(await guess(20)).toBe(429);
    expect(await login({ from: '192.0.2.2' })).toBe(401);
  });

  test('other spellings of the account and other addresses in an IPv6 subnet gain nothing', async () => {
    const { login } = await start();
    const guess = (index) => login({ email: `${' '.repeat(index)}User@example.com`, from: `2001:db8::${index + 1}` });
    expect(await inTurn(6, guess)).toEqual([...times(5, 401), 429]);
  });

  test('a malformed login is a 400', async () => {
    const { login } = await start();
    for (const email of ['', null, ['a@b'], `${'a'.repeat(20_000)}@b`]) expect(await login({ email })).toBe(400);
  });
});

test('server.js runs', async () => {
  const { url, stop } = await startServer('examples/login/server.js');
  onTestFinished(stop);
  expect(await (await post(url, { password: RIGHT })).json()).toEqual({ loggedIn: 'user@example.com' });
});
