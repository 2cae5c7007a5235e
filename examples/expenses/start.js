// Serves the shared-expenses app in app/, with a Coppice server behind it. Both listen on 127.0.0.1 only, and the
// passwords and the data last until Ctrl-C.
//
//   scripts/demo
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';

import { build } from 'esbuild';

import { startServer } from '../../tests/node/harness.js';
import { createDatabase } from './database.js';

/** @param {string} name */
const inApp = (name) => fileURLToPath(new URL(`app/${name}`, import.meta.url));
const randomText = () => randomBytes(12).toString('hex');

/** @param {import('./app/settings.ts').Settings} settings */
async function buildFiles(settings) {
  const { outputFiles } = await build({
    entryPoints: [inApp('main.tsx')],
    bundle: true,
    format: 'esm',
    write: false,
    define: { SETTINGS: JSON.stringify(settings) },
  });
  return new Map([
    ['/', { type: 'text/html', text: await readFile(inApp('index.html'), 'utf8') }],
    ['/style.css', { type: 'text/css', text: await readFile(inApp('style.css'), 'utf8') }],
    ['/main.js', { type: 'text/javascript', text: outputFiles[0].text }],
  ]);
}

const site = createServer();
await once(site.listen(0, '127.0.0.1'), 'listening');
const origin = `http://127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (site.address()).port}`;

const adminPassword = randomText();
const member = { name: 'camper', password: randomText() };
const server = await startServer({
  config: `[chttpd]\nenable_cors = true\n[cors]\norigins = ${origin}\n`,
  env: { COPPICE_PASSWORD: adminPassword },
});
const db = await createDatabase(server, member);
const files = await buildFiles({ url: db.as().url, user: member.name, run: randomText() });

site.on('request', (request, response) => {
  const file = files.get(request.url?.split('?')[0] ?? '');
  response.writeHead(file ? 200 : 404, {
    'Content-Type': `${file?.type ?? 'text/plain'}; charset=utf-8`,
    'Content-Security-Policy': `default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src ${server.origin}; frame-ancestors 'none'`,
    'Cache-Control': 'no-store',
  });
  response.end(file?.text ?? 'Not found');
});

// The member's password is in the fragment, which browsers never send, and in none of the files.
console.log(`Open this in two windows, take one offline, edit in both, and reconnect:

  ${origin}/#${member.password}

The dashboard is at ${server.origin}/_utils/ (user admin, password ${adminPassword}).
Ctrl-C stops the server and removes its data.`);
