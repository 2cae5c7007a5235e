// The demo as its user meets it: the address that it prints, in two windows of one browser.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { after, test } from 'node:test';
import { fileURLToPath } from 'node:url';

import { Client, assertError, eventually, tempFolder } from './harness.js';
import { assertAccessible, closeBrowser, openPage } from './harness/browser.js';

after(closeBrowser);

async function startDemo(t) {
  const folder = tempFolder();
  const script = fileURLToPath(new URL('../../examples/expenses/start.js', import.meta.url));
  const child = spawn(process.execPath, [script], {
    env: { ...process.env, TMPDIR: folder },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const ended = once(child, 'close');
  t.after(async () => {
    child.kill('SIGINT');
    await ended;
    assert.deepEqual(readdirSync(folder), []);
  });
  let printed = '';
  child.stdout.on('data', (text) => (printed += text));
  await eventually(() => printed.includes('Ctrl-C'));
  const [app, dashboard] = printed.match(/http:\S+/g).map((url) => new URL(url));
  const db = new Client(dashboard.origin).database('expenses');
  return { app, db, asMember: db.as('camper', app.hash.slice(1)) };
}

const card = (page, name) => page.getByRole('region', { name });
const click = (page, name) => page.getByRole('button', { name, exact: true }).click();
const texts = async (locator) => (await locator.allInnerTexts()).map((text) => text.replace(/\s+/g, ' '));
const shows = (locator, expected) => eventually(async () => assert.deepEqual(await texts(locator), expected));
const showsBalances = (page, expected) => shows(card(page, 'Balances').locator('dd'), expected);
const showsList = (page, expected) =>
  shows(card(page, 'Shopping list').locator('li .name, li b'), expected.flat());

async function pay(page, title, amount) {
  await page.getByLabel('What for').fill(title);
  await page.getByLabel('Amount').fill(amount);
  await click(page, 'Add expense');
}

test('two windows edit apart, reconnect, agree on the balances and merge their conflict', async (t) => {
  const { app, db, asMember } = await startDemo(t);
  const first = await openPage(t, { viewport: { width: 760, height: 860 } });
  const origins = new Set();
  first.context().on('request', (request) => origins.add(new URL(request.url()).origin));
  await first.goto(app.href);
  await showsBalances(first, ['−€30.00', '−€30.00', '€60.00']);
  const [second] = await Promise.all([
    first.context().waitForEvent('page'),
    click(first, 'Open another device'),
  ]);
  await showsList(second, [
    ['Bread', '2'],
    ['Coffee', '1'],
    ['Firewood', '1'],
  ]);

  await second.getByRole('switch', { name: 'Online' }).uncheck();
  await pay(first, 'Fuel', '60.10');
  await pay(second, '<b>Dinner</b>', '15');
  // Equal edits on both sides: each loaf counts, and the refund counts once.
  for (const page of [first, second]) {
    await click(page, 'More Bread');
    await click(page, 'Undo Campsite');
  }
  await first.getByLabel('Coffee', { exact: true }).click();
  await second.getByLabel('Item', { exact: true }).fill('Eggs');
  await click(second, 'Add item');
  await showsList(second, [
    ['Bread', '3'],
    ['Coffee', '1'],
    ['Firewood', '1'],
    ['Eggs', '1'],
  ]);
  await showsBalances(first, ['€40.06', '−€20.03', '−€20.03']);
  await eventually(async () => (await asMember.read('/list')).items[1].bought);

  // A reload keeps the window's replica, and leaves it offline.
  await second.reload();
  await showsBalances(second, ['−€5.00', '€10.00', '−€5.00']);
  await second.getByRole('switch', { name: 'Online', checked: false }).check();

  for (const page of [first, second]) {
    await showsBalances(page, ['€35.06', '−€10.03', '−€25.03']);
    await page.getByText('The server agrees').waitFor();
    await page.getByText('<b>Dinner</b>').waitFor();
    await eventually(async () => {
      assert.deepEqual((await texts(card(page, 'Conflict merged').getByRole('row'))).sort(), [
        'Bread 2 3 3 4',
        'Coffee 1 ✓ 1 1 ✓ 1',
        'Eggs – – 1 1',
        'Item Before Device 1 Device 2 Merged',
      ]);
    });
    await showsList(page, [
      ['Bread', '4'],
      ['Coffee', '1'],
      ['Firewood', '1'],
      ['Eggs', '1'],
    ]);
  }
  await assertAccessible(first);
  assert.equal((await asMember.read('/_conflicts')).total_rows, 0);

  // A network that fails by itself is waited out too.
  await first.context().setOffline(true);
  await click(second, 'Undo Fuel');
  await second.getByText('The server cannot be reached').waitFor();
  await first.context().setOffline(false);
  await showsBalances(first, ['−€5.00', '€10.00', '−€5.00']);
  await second.getByText('The server agrees').waitFor();

  await second.goto(`${app.origin}/#wrong`);
  await second.getByText('The server refused the password').waitFor();
  assert.deepEqual(origins, new Set([app.origin, db.origin]));
});

test('the server is closed to strangers, and to members who would make or change money', async (t) => {
  const { db, asMember } = await startDemo(t);
  assertError(await db.get(), 401, 'unauthorized');
  assertError(await db.as('admin', 'secret').get(), 401, 'unauthorized');
  const elsewhere = await asMember.get('', { headers: { origin: 'https://example.com' } });
  assert.equal(elsewhere.headers['access-control-allow-origin'], undefined);

  assertError(await asMember.post('', { type: 'movement', cents: { Cook: 100 } }), 403, 'forbidden');
  const campsite = await asMember.read('/movement:campsite');
  assertError(await asMember.post('', { ...campsite, cents: {} }), 403, 'forbidden');
  assertError(await asMember.delete(`/movement:campsite?rev=${campsite._rev}`), 403, 'forbidden');
});
