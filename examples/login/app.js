import { randomBytes, scrypt, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import express from 'express';
import { addressKey, createLimiter } from 'headgate';
import { rateLimit } from 'headgate/express';

const salt = randomBytes(16);
const hash = (password) => promisify(scrypt)(password, salt, 32);
const passwordHashes = new Map([['user@example.com', await hash('correct horse')]]);

async function isRightPassword({ email, password }) {
  const given = await hash(password);
  return passwordHashes.has(email) && timingSafeEqual(given, passwordHashes.get(email));
}

function checkCredentials(req, res, next) {
  const { email, password } = req.body ?? {};
  if (typeof email !== 'string' || typeof password !== 'string' || !email.includes('@') || email.length > 254) {
    return res.status(400).json({ error: 'email_and_password_required' });
  }
  // Every spelling of an account must be one key, or each would get five guesses.
  req.body.email = email.trim().toLowerCase();
  next();
}

export function createApp(store) {
  const perAccount = createLimiter({ name: 'login-account', limits: '5/15min', blockFor: ['15m', '1h', '1d'], store });
  const perAddress = createLimiter({ name: 'login-address', limits: '20/day', store });
  // With the address in the key, a stranger's guesses cannot lock the owner out.
  const accountKey = (req) => [req.body.email, addressKey(req.ip)];

  const limitFailures = rateLimit({
    rules: [{ limiter: perAccount, key: accountKey }, { limiter: perAddress }],
    count: 'failures',
  });

  return express().post('/login', express.json(), checkCredentials, limitFailures, async (req, res) => {
    if (!(await isRightPassword(req.body))) return res.status(401).json({ error: 'wrong_email_or_password' });
    // An outage of the store must not fail a good login.
    await perAccount.reset(accountKey(req)).catch(console.error);
    res.json({ loggedIn: req.body.email });
  });
}
