import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

async function runExample(name) {
  const script = fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, [script]);
  return stdout.trimEnd().split('\n');
}

test('hotel: both desks show one winner and one loser, then the resolution', async () => {
  const lines = await runExample('hotel.js');
  const [winner, loser] = lines[0].includes('the online guest')
    ? ['online', 'walk-in']
    : ['walk-in', 'online'];
  assert.deepEqual(lines, [
    `Both desks: the ${winner} guest has the room, and the ${loser} booking conflicts.`,
    `Both desks: the ${winner} guest has the room, and the ${loser} guest is waiting.`,
  ]);
});

test('bank: a transfer of 100 gives 900 and 1,100 on three replicas', async () => {
  assert.deepEqual(await runExample('bank.js'), [
    'The transfer has not reached the south yet:',
    '  north   001: 900  002: 1100  total: 2000',
    '  centre  001: 900  002: 1100  total: 2000',
    '  south   001: 1000  002: 1000  total: 2000',
    'It has reached every branch:',
    '  north   001: 900  002: 1100  total: 2000',
    '  centre  001: 900  002: 1100  total: 2000',
    '  south   001: 900  002: 1100  total: 2000',
  ]);
});

test('shopping list: three offline edits merge, and no conflict is left', async () => {
  assert.deepEqual(await runExample('shopping_list.js'), [
    'All three devices have this list, and no conflict:',
    '  3 milk',
    '  6 eggs',
    '  Shops: bakery, dairy, market',
    '  Notes: Go on Saturday. Take bags. Return the bottles.',
  ]);
});

test('field app: a worker who moves gets the new clinic, loses the old, and keeps unsent work', async () => {
  assert.deepEqual(await runExample('field_app.js'), [
    'Each device pulls its share of one database:',
    '  north nurse   north-1 north-2',
    '  south nurse   south-1',
    '  supervisor    north-1 north-2 south-1',
    '  worker        north-1 north-2',
    'The worker edits north-2 offline, moves to the south, and syncs:',
    '  worker        north-2 south-1',
    '  Refused, and kept on both sides: north-2',
    'The supervisor replays the edit, and it reaches the north: seen at home.',
    'The north nurse evicts closed cases, and fetches one again:',
    '  north nurse   north-2',
    '  north nurse   north-1 north-2',
  ]);
});

test('hotel inbox: a double booking stays a conflict under a rule, until a person picks', async () => {
  assert.deepEqual(await runExample('hotel_inbox.js'), [
    'room-101 is in the inbox: clash on guest.',
    'The website agrees: the walk-in guest has the room.',
  ]);
});
