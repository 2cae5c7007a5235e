// Getting into the dashboard.
import { ADMIN } from './program.js';

/** @typedef {import('playwright-core').Page} Page */

/** @param {{origin: string}} server @param {string[]} segments */
export const dashboardUrl = (server, ...segments) =>
  `${server.origin}/_utils/#/${segments.map(encodeURIComponent).join('/')}`;

/** Fills in the form that is on show. @param {Page} page */
export async function signIn(page, { name, password } = ADMIN) {
  await page.getByLabel('Name', { exact: true }).fill(name);
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
}
