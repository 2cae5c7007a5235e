// Runs a command's tests on each kind of database that the command line can name.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { couchdb, freshName, needsCouchdb, runCli, startServer, tempFolder } from '../harness.js';

/** @type {ReturnType<typeof startServer> | undefined} */
let server;

/** `body` gets a function that names a new database, which does not exist yet. */
export function testEverywhere(name, body) {
  const on = (client, t) => () => {
    const db = client.database(freshName('commands'));
    t.after(() => db.delete());
    return db.url;
  };
  test(`${name}, in a folder`, () => body(() => `${tempFolder()}#db`));
  test(`${name}, on Coppice`, async (t) => body(on(await (server ??= startServer()), t)));
  test(`${name}, on CouchDB`, needsCouchdb, (t) => body(on(couchdb, t)));
}

/** Gives the output of a command that must succeed. */
export async function cli(args, options) {
  const { code, stdout, stderr } = await runCli(args, options);
  assert.equal(code, 0, stderr + stdout);
  return stdout;
}

export const cliJson = async (args, options) => JSON.parse(await cli([...args, '--json'], options));

export const jsonLines = (docs) => docs.map((doc) => `${JSON.stringify(doc)}\n`).join('');

export const load = (db, docs) => cliJson(['import', db], { input: jsonLines(docs) });

export const exported = async (db, ...options) =>
  (await cli(['export', db, ...options]))
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** A new file. */
export function file(name, content) {
  const path = join(tempFolder(), name);
  writeFileSync(path, content);
  return path;
}
