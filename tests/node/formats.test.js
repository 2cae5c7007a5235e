// Every version opens, whole, the data folders and bundles that earlier ones wrote. formats/make.js makes them.
import assert from 'node:assert/strict';
import { cpSync, readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { BUNDLED, PASSWORD, SAMPLES, readEverything, readIndexes, readLeaves } from './formats/sample.js';
import { expectOk, startServer, tempFolder } from './harness.js';
import { cli, cliJson } from './harness/commands.js';

for (const format of readdirSync(SAMPLES)) {
  const sample = join(SAMPLES, format);
  const expected = JSON.parse(readFileSync(join(sample, 'expected.json'), 'utf8'));

  test(`a data folder of format ${format} opens whole, passes its check and takes writes`, async () => {
    const data = tempFolder();
    cpSync(join(sample, 'folder'), data, { recursive: true });
    const server = await startServer({ data });
    assert.deepEqual(await readEverything(server), expected);
    assert.doesNotMatch(server.output, /damaged|rebuilt/);

    const ledger = server.database('ledger');
    await ledger.save([{ from: 'cash', to: 'new', amount: 1 }]);
    assert.equal((await readIndexes(ledger)).balances.length, expected.indexes.balances.length + 1);
    await server.stop();
    const { databases } = await cliJson(['check', data]);
    assert.equal(
      databases.find((/** @type {any} */ one) => one.database.endsWith('#album')).attachments_elsewhere,
      1,
    );
  });

  test(`bundles of format ${format} restore whole`, async () => {
    const server = await startServer();
    for (const name of BUNDLED) {
      const db = server.database(name);
      await cli(['replicate', join(sample, `${name}.coppice`), db.url, '--create', '--restore']);
      assert.deepEqual(await readLeaves(db), expected.databases[name].leaves);
    }
    assert.deepEqual(await readIndexes(server.database('ledger')), expected.indexes);
    assert.equal((await expectOk(server.as('nurse', PASSWORD).get('/_session'))).userCtx.name, 'nurse');
  });
}
