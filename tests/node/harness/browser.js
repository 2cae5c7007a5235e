// Chromium, driven by Playwright: the one that CHROMIUM names, or else the first on PATH.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

import axe from 'axe-core';
import { chromium } from 'playwright-core';

// Generous, since tests share the machine.
const TIMEOUT = 60_000;

function findChromium() {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const paths = folders.flatMap((folder) => [join(folder, 'chromium'), join(folder, 'chromium-browser')]);
  const found = process.env.CHROMIUM || paths.find((path) => existsSync(path));
  if (!found) throw new Error('Chromium is not on PATH: install it, or name it in CHROMIUM.');
  return found;
}

/** A browser of the caller's own, to close. Playwright's defaults already keep it off the network. */
export const launchBrowser = () =>
  chromium.launch({ executablePath: findChromium(), args: ['--disable-gpu', '--disable-quic'] });

/** @type {ReturnType<typeof launchBrowser> | undefined} */
let shared;

/** Call it from the file's `after` hook. */
export const closeBrowser = async () => (await shared)?.close();

/**
 * A page with cookies and storage of its own, in the file's one browser. The test fails if a page of its
 * context throws, or breaks its content security policy.
 * @param {import('node:test').TestContext} test
 * @param {import('playwright-core').BrowserContextOptions} [options]
 */
export async function openPage(test, options) {
  const browser = await (shared ??= launchBrowser());
  const context = await browser.newContext(options);
  context.setDefaultTimeout(TIMEOUT);
  /** @type {string[]} */
  const faults = [];
  context.on('weberror', (fault) => faults.push(String(fault.error().stack)));
  context.on('console', (message) => {
    if (/Content Security Policy|Trusted/.test(message.text())) faults.push(message.text());
  });
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return context.newPage();
}

/** Fails with whatever axe finds in the page as it now stands. @param {import('playwright-core').Page} page */
export async function assertAccessible(page) {
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(axe.source);
  /** @type {import('axe-core').Result[]} */
  const violations = await page.evaluate(
    'axe.run({ resultTypes: ["violations"], preload: false }).then((found) => found.violations)',
  );
  const described = violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => `${id}: ${html}\n${failureSummary}`),
  );
  assert.deepEqual(described, [], page.url());
}
