import sqlite from 'node-sqlite3-wasm';

/** An in-memory SQLite database with two plans, two teams and four users. */
export function openDatabase() {
  const database = new sqlite.Database();
  database.exec(`
    CREATE TABLE plans (name TEXT PRIMARY KEY, user_limits TEXT NOT NULL, team_limits TEXT NOT NULL);
    CREATE TABLE teams (id INTEGER PRIMARY KEY, plan TEXT NOT NULL REFERENCES plans);
    CREATE TABLE users (id INTEGER PRIMARY KEY, team_id INTEGER NOT NULL REFERENCES teams, api_key TEXT UNIQUE);

    INSERT INTO plans VALUES ('free', '5/min', '8/min; 1000/day'), ('pro', '20/min', 'unlimited');
    INSERT INTO teams VALUES (1, 'free'), (2, 'pro');
    INSERT INTO users VALUES (1, 1, 'free-1'), (2, 1, 'free-2'), (3, 2, 'pro-1'), (4, 2, 'pro-2');
  `);
  return database;
}

export function findAccount(database, apiKey) {
  return database.get(
    `SELECT users.id AS userId, teams.id AS teamId, user_limits AS userLimits, team_limits AS teamLimits
     FROM users JOIN teams ON teams.id = team_id JOIN plans ON plans.name = plan
     WHERE api_key = ?`,
    [apiKey],
  );
}
