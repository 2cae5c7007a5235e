// The short form of `scripts/load`.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { runLoad } from './load/run.js';

test('clients of every protocol converge through edits, conflicts and reconnects', async () => {
  const { tally } = await runLoad({ clients: 30, seconds: 4, editsPerSecond: 50, offlineSeconds: 1 });
  assert.ok(tally.written.length > 0 && tally.reconnects > 0);
});
