// node dashboard/screenshot.js   makes docs/dashboard.png, after scripts/test has built and installed
import { createHash } from 'node:crypto';
import { fileURLToPath } from 'node:url';

import { startServer } from '../tests/node/harness.js';
import { launchBrowser } from '../tests/node/harness/browser.js';
import { dashboardUrl, signIn } from '../tests/node/harness/dashboard.js';

const ID = 'booking:room-12';
const RULE = {
  _id: '_design/merge',
  merge: [{ selector: { type: 'booking' }, fields: { drinks: 'counter' } }],
};

const db = (await startServer()).database('hotel');
await db.put();
await db.save([RULE, ...Array.from({ length: 240 }, (_, room) => ({ _id: `room-${room}`, beds: 2 }))]);

/**
 * Stores an edit as if a replica had made it, and returns it.
 * @param {Record<string, any>} parent @param {object} fields
 */
async function editOffline(parent, fields) {
  const { start = 0, ids = [] } = parent._revisions ?? {};
  const hash = createHash('md5').update(JSON.stringify(fields)).digest('hex');
  const doc = { ...parent, ...fields, _revisions: { start: start + 1, ids: [hash, ...ids] } };
  await db.save([doc], { new_edits: false });
  return doc;
}

// Two edits that the rule merges, and then two that clash.
const first = await editOffline({}, { _id: ID, type: 'booking', nights: 2, status: 'held', drinks: 0 });
await editOffline(first, { breakfast: true });
await editOffline(first, { deposit: 120 });
const merged = await db.read(`/${ID}`, { revs: true });
await editOffline(merged, { nights: 3, status: 'checked in', drinks: 2 });
await editOffline(merged, { nights: 4, drinks: 3 });

const browser = await launchBrowser();
const page = await browser.newPage({ viewport: { width: 1200, height: 900 } });
await page.goto(dashboardUrl(db, 'db', 'hotel', 'conflicts', ID));
await signIn(page);
await page.getByText('wins because').waitFor();
await page.getByLabel('Result').waitFor();
await page.screenshot({
  path: fileURLToPath(new URL('../docs/dashboard.png', import.meta.url)),
  fullPage: true,
});
await browser.close();
