// The dashboard's main flows, in Chromium. axe checks each kind of page, in one theme or the other.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';

import { ADMIN, eventually, expectOk, startServer } from './harness.js';
import { assertAccessible, closeBrowser, openPage } from './harness/browser.js';
import { dashboardUrl, signIn } from './harness/dashboard.js';
import { memoryPouch, PouchDB } from './harness/pouchdb.js';
import { attachment, numbered, revision } from './harness/replication.js';

after(closeBrowser);

// Under this setting a 401 would normally make the browser ask for a password itself.
const server = await startServer({
  config: '[chttpd]\nrequire_valid_user = true\n[chttpd_auth]\niterations = 10\n',
});

const BIG = '12345678901234567890123';
const AWKWARD_ID = 'a/b c#?%2F+Журнал<img src=x onerror=alert(1)>';
const DARK = { colorScheme: 'dark' };
const PHONE = { viewport: { width: 360, height: 740 } };

/** A signed-in page. */
async function open(t, segments, options, user = ADMIN) {
  const page = await openPage(t, options);
  await page.goto(dashboardUrl(server, ...segments));
  await signIn(page, user);
  await button(page, 'Sign out').waitFor();
  return page;
}

const button = (scope, name) => scope.getByRole('button', { name, exact: true });
const link = (scope, name) => scope.getByRole('link', { name, exact: true });
const field = (scope, name) => scope.getByLabel(name, { exact: true });
const sees = (scope, text) => scope.getByText(text).first().waitFor();
const confirm = (page, verb) => button(page.getByRole('dialog'), verb).click();
const sendText = (db, method, path, body) =>
  expectOk(db.request(method, path, { body, headers: { 'Content-Type': 'application/json' } }));

async function assertFitsWidth(page) {
  assert.equal(await page.evaluate('document.documentElement.scrollWidth > innerWidth'), false, page.url());
}

test('signing in, making a database by keyboard, and deleting it', async (t) => {
  const page = await openPage(t);
  const challenges = new Set();
  const origins = new Set();
  page.on('response', (response) => {
    origins.add(new URL(response.url()).origin);
    if (response.status() === 401) challenges.add(response.headers()['www-authenticate']);
  });
  await page.goto(`${server.origin}/_utils`);
  await signIn(page, { name: 'admin', password: 'wrong' });
  await sees(page, 'Name or password is incorrect');
  await assertAccessible(page);
  await signIn(page);
  await link(page, '_users').waitFor();
  await assertAccessible(page);

  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await page.keyboard.type('ward/north');
  await page.keyboard.press('Enter');
  await sees(page, 'No documents yet');
  await link(page, 'Settings').click();
  await button(page, 'Delete database').click();
  await field(page, 'Type its name to confirm').fill('ward/north');
  await confirm(page, 'Delete database');
  await link(page, '_users').waitFor();
  assert.equal((await server.database('ward/north').get()).status, 404);

  await button(page, 'Sign out').click();
  await sees(page, 'Sign in to Coppice');
  assert.deepEqual([[...challenges], [...origins]], [['Cookie'], [server.origin]]);
});

test('documents are paged, searched and edited without losing a digit', async (t) => {
  const db = await server.createDatabase();
  await db.save(numbered(30));
  const path = `/${encodeURIComponent(AWKWARD_ID)}`;
  const fields = `"big":${BIG},"2":1.0,"<b>":{"__proto__":"<script>alert(1)</script>"}`;
  await sendText(db, 'PUT', path, `{${fields},"state":"new"}`);
  const page = await open(t, ['db', db.name], DARK);

  await button(page, 'Next').click();
  await link(page, 'doc-9').waitFor();
  await button(page, 'By selector').click();
  await field(page, 'Selector').fill(`{"big": ${BIG}}`);
  await button(page, 'Search').click();
  await sees(page, `"big":${BIG}`);
  assert.equal(await page.getByRole('row').count(), 2);
  await assertAccessible(page);

  await link(page, AWKWARD_ID).click();
  const editor = field(page, 'Document');
  const text = await editor.inputValue();
  await editor.fill(text.slice(1));
  await button(page, 'Save').click();
  await sees(page, 'not valid JSON');
  await editor.fill(text.replace('"new"', '"done"'));

  // A session that ends meanwhile costs none of the typing.
  await page.context().clearCookies();
  await button(page, 'Save').click();
  await sees(page, 'Your session has ended');
  await signIn(page);
  await button(page, 'Save').click();
  await page.getByRole('button', { name: /^2-.*Winner/ }).waitFor();
  assert.ok((await db.get(path)).text.endsWith(`${fields},"state":"done"}\n`));
  assert.equal(await page.locator('main img, main script, main b').count(), 0);
  await assertAccessible(page);

  await page.goBack();
  assert.equal(await field(page, 'Selector').inputValue(), `{"big": ${BIG}}`);
});

test('deleting the document “.” leaves its database, and it can be restored', async (t) => {
  const db = await server.createDatabase();
  await db.save([{ _id: '.', kind: 'dot' }]);
  const page = await open(t, ['db', db.name, 'documents', '.']);
  await button(page, 'Delete').click();
  await confirm(page, 'Delete');
  await sees(page, 'No documents yet');
  await page.goBack();
  await button(page, 'Restore').click();
  await sees(page, 'Document restored');
  assert.equal((await db.read('/.')).kind, 'dot');
});

test('a result typed for a conflict is not dropped unasked when another side arrives', async (t) => {
  const db = await server.createDatabase(t);
  const addSides = (...hashes) => {
    const docs = hashes.map((hash) => ({ _id: 'room', _rev: `1-${hash}`, guest: hash }));
    return sendText(db, 'POST', '/_bulk_docs', JSON.stringify({ new_edits: false, docs }));
  };
  await addSides('aa', 'bb');
  const page = await open(t, ['db', db.name, 'conflicts', 'room']);
  const result = page.getByRole('textbox', { name: 'Result', exact: true });
  await result.fill('{"guest": "both"}');
  await addSides('cc');
  await button(page, 'Resolve').click();
  await sees(page, 'The sides have changed meanwhile');

  let wasAsked = false;
  page.removeAllListeners('dialog');
  page.once('dialog', (dialog) => {
    wasAsked = true;
    return dialog.dismiss();
  });
  await button(page, 'Try again').click();
  assert.ok(wasAsked);
  assert.equal(await result.inputValue(), '{"guest": "both"}');
});

test('an HTML attachment opens, but cannot act as the dashboard', async (t) => {
  const db = await server.createDatabase();
  await db.save([{ _id: 'form' }]);
  const page = await open(t, ['db', db.name, 'documents', 'form']);
  const html = '<p>Opened</p><script>localStorage.setItem("reached", "yes")</script>';
  await button(page, 'Attach files').waitFor();
  await page.locator('input[type=file]').setInputFiles([
    { name: 'page #1.html', mimeType: 'text/html', buffer: Buffer.from(html) },
    { name: 'other.txt', mimeType: 'text/plain', buffer: Buffer.from('other') },
  ]);
  const [opened] = await Promise.all([
    page.context().waitForEvent('page'),
    link(page, 'page #1.html').click(),
  ]);
  await opened.waitForLoadState();
  assert.equal(await opened.evaluate('origin'), 'null');
  await opened.close();
  assert.equal(await page.evaluate('localStorage.getItem("reached")'), null);

  await button(page, 'Remove page #1.html').click();
  await confirm(page, 'Remove');
  await sees(page, 'Removed');
  assert.deepEqual(Object.keys((await db.read('/form'))._attachments), ['other.txt']);
});

test('a conflict is resolved field by field on a phone, and the tree then shows a merge', async (t) => {
  const db = await server.createDatabase();
  const docs = [
    revision(AWKWARD_ID, ['a'], { meter: 0, guest: 'none', paid: false }),
    revision(AWKWARD_ID, ['b', 'a'], {
      meter: 'BIG',
      guest: 'B',
      paid: true,
      _attachments: { bill: attachment('b') },
    }),
    revision(AWKWARD_ID, ['c', 'a'], { meter: 1, guest: 'C', paid: false }),
  ];
  await sendText(db, 'POST', '/_bulk_docs', JSON.stringify({ docs, new_edits: false }).replace('"BIG"', BIG));
  const page = await open(t, [], PHONE);
  await page.getByTitle('1 conflict').click();
  await link(page, AWKWARD_ID).click();
  await sees(page, '2-c wins because its hash sorts after that of 2-b');
  await field(page, 'Take meter from 2-b').check();
  await eventually(async () => (await field(page, 'Result').inputValue()).includes(BIG));
  await assertAccessible(page);
  await assertFitsWidth(page);
  await button(page, 'Resolve').click();
  await sees(page, 'No conflicts');

  const { text } = await db.get(`/${encodeURIComponent(AWKWARD_ID)}?conflicts=true`);
  assert.ok(text.includes(`"meter":${BIG},"guest":"C","paid":true,"_attachments":{"bill"`), text);
  assert.doesNotMatch(text, /_conflicts/);
  await page.goto(dashboardUrl(server, 'db', db.name, 'documents', AWKWARD_ID));
  await sees(page, 'Merge with 2-b');
  // The winner, although the loser's tombstone is a leaf too.
  assert.match(await field(page, 'Document').inputValue(), /"guest": "C"/);
  await page.getByRole('button', { name: '1-a' }).click();
  assert.match(await field(page, 'Revision').inputValue(), /"guest": "none"/);
  await assertFitsWidth(page);
});

test('a view is tried, saved, and then follows writes as a table and a chart', async (t) => {
  const db = await server.createDatabase();
  await db.save([{ account: 'rent', amount: 0.1 }, { account: 'food', amount: -4 }, { _id: 'odd' }]);
  const page = await open(t, ['db', db.name, 'new-view']);
  await field(page, 'Map function').fill(
    'function (doc) { emit([doc.account.toUpperCase(), 1], doc.amount); }',
  );
  await sees(page, '["RENT",1]');
  await sees(page, 'It failed for 1 document, such as odd: TypeError');
  assert.equal((await db.read('/_design_docs')).rows.length, 0);
  await assertAccessible(page);

  await field(page, 'Design document').fill('my reports');
  await field(page, 'View name').fill('by/account');
  await field(page, 'Reduce').selectOption('_sum');
  await button(page, 'Save and build').click();
  const chart = page.getByRole('img', { name: 'Bar chart' });
  await chart.waitFor();
  await db.save([
    { account: 'rent', amount: 0.2 },
    { account: 'tax', amount: 2 },
  ]);
  await page.getByRole('row', { name: '["RENT"] 0.3', exact: true }).waitFor();
  assert.deepEqual(await chart.locator('title').allTextContents(), ['FOOD: -4', 'RENT: 0.3', 'TAX: 2']);
  await assertAccessible(page);
});

test('a build shows its progress', async (t) => {
  const db = await server.createDatabase();
  // Each document takes a tenth of a second, so the build lasts until the database goes.
  const map = 'function (doc) { for (var end = Date.now() + 100; Date.now() < end; ); emit(doc.n); }';
  const page = await open(t, ['db', db.name, 'views']);
  await db.save([...numbered(600), { _id: '_design/slow', views: { slow: { map } } }]);
  await page.getByRole('progressbar', { name: 'Building _design/slow' }).waitFor();
  await sees(page, /\d of 601 changes/);
  await expectOk(db.delete());
});

test('a replication is started and stopped, and shows its refusals beside the clients', async (t) => {
  const [source, target] = [await server.createDatabase(), await server.createDatabase()];
  await source.save(numbered(3));
  const validate_doc_update = "function (doc) { if (doc.n === 1) throw { forbidden: 'One is <odd>' }; }";
  await target.save([{ _id: '_design/rules', validate_doc_update }]);
  await memoryPouch().replicate.from(new PouchDB(source.url));
  await source.save(numbered(1, 'later'));

  const page = await open(t, ['sync'], DARK);
  await page.getByRole('row', { name: /PouchDB pulling.*1 change$/ }).waitFor();
  await button(page, 'New replication').click();
  await field(page, 'Source').fill(source.name);
  await field(page, 'Target').fill(`${server.origin}/${target.name}`);
  await field(page, 'Target user').fill(ADMIN.name);
  await field(page, 'Target password').fill(ADMIN.password);
  await assertAccessible(page);
  await confirm(page, 'Start');
  await page.getByText('1 refused document').click();
  await sees(page, 'One is <odd>');
  await sees(page, /Copied3Rate.*Backlog0Refused1/);
  await assertAccessible(page);

  await page.getByRole('button', { name: /^Stop / }).click();
  await confirm(page, 'Stop');
  await sees(page, 'Nothing is running');
});

test('a new user is let in by role, the rest of the security stays, and their refused edit is accepted', async (t) => {
  const db = await server.createDatabase();
  const document_access = "function (doc) { write('user:' + doc.owner); }";
  await db.save([
    { _id: 'mine', owner: 'nurse' },
    { _id: 'theirs', owner: 'doctor' },
  ]);
  await expectOk(db.put('/_security', { members: { names: ['a, b'] }, document_access, note: 'kept' }));
  const nurse = { name: 'nurse', password: 'ward' };

  const page = await open(t, ['users']);
  await button(page, 'New user').click();
  await field(page, 'Name').fill(nurse.name);
  await field(page, 'Password').fill(nurse.password);
  await field(page, 'Roles').fill('staff');
  await confirm(page, 'Create');
  await page.getByRole('row', { name: /nurse staff/ }).waitFor();
  await assertAccessible(page);

  await page.goto(dashboardUrl(server, 'db', db.name, 'settings'));
  assert.equal(await field(page, 'Access by document').inputValue(), document_access);
  await field(page, 'Member roles').fill('staff');
  await button(page, 'Save').click();
  await sees(page, 'Security saved');
  await assertAccessible(page);
  assert.deepEqual(await db.read('/_security'), {
    members: { names: ['a, b'], roles: ['staff'] },
    document_access,
    note: 'kept',
  });

  const edit = await db.read('/theirs', { revs: true });
  const docs = [revision('theirs', ['b', ...edit._revisions.ids], { owner: 'doctor', seen: true })];
  await expectOk(db.as(nurse.name, nurse.password).post('/_bulk_docs', { docs, new_edits: false }));
  await link(page.getByRole('navigation', { name: 'Database' }), 'Sync').click();
  await button(page, 'Review theirs').click();
  await confirm(page, 'Accept');
  await sees(page, 'Nothing was refused');
  assert.equal((await db.read('/theirs')).seen, true);

  const own = await open(t, [], undefined, nurse);
  await field(own, 'Database').fill(db.name);
  await button(own, 'Open').click();
  await link(own, 'mine').waitFor();
  assert.equal(await link(own, 'theirs').count(), 0);
});
