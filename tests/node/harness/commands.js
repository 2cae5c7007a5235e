// Runs a command's tests on each kind of database that the command line can name.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { couchdb, freshName, needsCouchdb, runCli, startServer, tempFolder } from '../harness.js';

/** @type {ReturnType<typeof startServer> | undefined} */
let server;

/**
 * `body` gets a function that names a new database, which does not exist yet.
 * @param {string} name @param {(fresh: () => string) => Promise<void>} body
 */
export function testEverywhere(name, body) {
  /** @param {any} client @param {import('node:test').TestContext} t */
  const on = (client, t) => () => {
    const db = client.database(freshName('commands'));
    t.after(() => db.delete());
    return db.url;
  };
  test(`${name}, in a folder`, () => body(() => `${tempFolder()}#db`));
  test(`${name}, on Coppice`, async (t) => body(on(await (server ??= startServer()), t)));
  test(`${name}, on CouchDB`, needsCouchdb, (t) => body(on(couchdb, t)));
}

/** Gives the output of a command that must succeed. @param {string[]} args @param {Parameters<typeof runCli>[1]} [options] */
export async function cli(args, options) {
  const { code, stdout, stderr } = await runCli(args, options);
  assert.equal(code, 0, stderr + stdout);
  return stdout;
}

/** @param {string[]} args @param {Parameters<typeof runCli>[1]} [options] */
export const cliJson = async (args, options) => JSON.parse(await cli([...args, '--json'], options));

/** @param {object[]} docs */
export const jsonLines = (docs) => docs.map((doc) => `${JSON.stringify(doc)}\n`).join('');

/** @param {string} db @param {object[]} docs */
export const load = (db, docs) => cliJson(['import', db], { input: jsonLines(docs) });

/** @param {string} db @param {string[]} options */
export const exported = async (db, ...options) =>
  (await cli(['export', db, ...options]))
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** A new file. @param {string} name @param {string | Buffer} content */
export function file(name, content) {
  const path = join(tempFolder(), name);
  writeFileSync(path, content);
  return path;
}
