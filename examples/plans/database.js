import sqlite from 'node-sqlite3-wasm';

/** An in-memory SQLite database with two plans and three customers. */
export function openDatabase() {
  const database = new sqlite.Database();
  database.exec(`
    CREATE TABLE plans (name TEXT PRIMARY KEY, burst TEXT NOT NULL, quota INTEGER NOT NULL);
    CREATE TABLE customers (
      id TEXT PRIMARY KEY,
      api_key TEXT NOT NULL UNIQUE,
      plan TEXT NOT NULL REFERENCES plans,
      time_zone TEXT NOT NULL,
      billed_from TEXT NOT NULL
    );

    INSERT INTO plans VALUES ('free', '10/min', 100), ('pro', '60/min', 1000);
    INSERT INTO customers VALUES
      ('customer-1', 'key-1', 'free', 'Europe/Berlin', '2026-01-31'),
      ('customer-2', 'key-2', 'free', 'America/New_York', '2026-03-15'),
      ('customer-3', 'key-3', 'pro', 'Asia/Tokyo', '2026-06-08');
  `);
  return database;
}

const CUSTOMERS = `
  SELECT id, plan, burst, quota, time_zone AS timeZone, billed_from AS billedFrom
  FROM customers JOIN plans ON plans.name = plan`;

export const customerWithKey = (database, apiKey) => database.get(`${CUSTOMERS} WHERE api_key = ?`, [apiKey]);
export const customerWithId = (database, id) => database.get(`${CUSTOMERS} WHERE id = ?`, [id]);
