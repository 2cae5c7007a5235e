// Random requests, valid and not, must get the same answers from Coppice and from the CouchDB at COUCHDB_URL.
//   DIFFERENTIAL_REQUESTS   how many; 100000 takes a quarter of an hour or more
//   DIFFERENTIAL_SEED       each finding names the seed that replays it
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

import { listedDifferences } from './differential/listed_differences.js';
import { compareServers } from './differential/run.js';
import { couchdb, needsCouchdb, startServer } from './harness.js';

const seed = Number(process.env.DIFFERENTIAL_SEED ?? 1);
const requests = Number(process.env.DIFFERENTIAL_REQUESTS ?? 2000);

test(`${requests} random requests from seed ${seed} find no unlisted difference`, needsCouchdb, async () => {
  const findings = await compareServers({ coppice: await startServer(), couchdb, seed, requests });
  if (findings.length > 0) console.log(findings.join('\n'));
  assert.equal(findings.length, 0, `${findings.length} kinds of difference, printed above`);
});

test('every difference that is let through has its row in docs/compatibility.md', () => {
  const page = readFileSync(new URL('../../docs/compatibility.md', import.meta.url), 'utf8');
  const undocumented = Object.keys(listedDifferences).filter((topic) => !page.includes(`\n| ${topic} |`));
  assert.deepEqual(undocumented, []);
});
