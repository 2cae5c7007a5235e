// Types the README's and the tutorial's commands into a shell, and follows the manual's links.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join, resolve } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

import { COPPICE_BIN, startServer, tempFolder } from './harness.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const pages = [
  'README.md',
  'CHANGELOG.md',
  ...readdirSync(join(root, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];
const read = (page) => readFileSync(resolve(root, page), 'utf8');

/** The commands of `console` blocks, each with the output shown. One goes on to the line that closes its quote. */
function transcriptOf(text) {
  return [...text.matchAll(/^```console\n(.*?)^```/gms)]
    .flatMap(([, block]) => block.split(/^\$ /m).slice(1))
    .map((step) => {
      const [command] = /^(?:'[^']*'|[^'\n])*/.exec(step);
      return { command, shown: step.slice(command.length + 1) };
    });
}

/** What each command prints, when typed in turn into one shell in a project that has just been built. */
async function type(commands) {
  const project = tempFolder();
  mkdirSync(join(project, 'build/release'), { recursive: true });
  symlinkSync(resolve(COPPICE_BIN), join(project, 'build/release/coppice'));
  // curl shows no meter when its output goes to a terminal.
  writeFileSync(join(project, '.curlrc'), 'no-progress-meter\n');

  const script = ['exec 2>&1', ...commands.map((command) => `${command}\nprintf '\\0'`)].join('\n');
  const shell = spawn('bash', ['-c', `trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT\n${script}`], {
    cwd: project,
    env: { PATH: process.env.PATH, HOME: project, TMPDIR: project },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  return Buffer.concat(await shell.stdout.toArray())
    .toString()
    .replaceAll('\r\n', '\n')
    .split('\0');
}

/** `…` in the output shown stands for anything on that line. */
async function assertTranscriptHolds(text) {
  const steps = transcriptOf(text);
  assert.notEqual(steps.length, 0);
  const printed = await type(steps.map(({ command }) => command));
  const escape = (part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const wrong = steps
    .map((step, index) => ({ ...step, printed: printed[index] }))
    .filter(({ shown, printed }) => !RegExp(`^${shown.split('…').map(escape).join('.*')}$`).test(printed));
  assert.deepEqual(wrong, []);
}

async function freePort() {
  const listener = createServer();
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const { port } = listener.address();
  await once(listener.close(), 'close');
  return port;
}

test("the README's tour prints what it shows, after a first start", async () => {
  const server = await startServer({ env: { COPPICE_USER: undefined, COPPICE_PASSWORD: undefined } });
  const [, password] = /password: (\S+)/.exec(server.output);
  await assertTranscriptHolds(
    read('README.md').replaceAll(':5984', `:${server.port}`).replace(':PASSWORD@', `:${password}@`),
  );
});

test('the tutorial prints what it shows', async () => {
  await assertTranscriptHolds(read('docs/tutorial.md').replaceAll('5985', await freePort()));
});

const prose = (page) => read(page).replace(/^ *```.*?^ *```/gms, '');

/** As GitHub makes them. */
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function resolves(page, link) {
  const [file, anchor] = link.split('#');
  const target = file ? resolve(root, dirname(page), file) : resolve(root, page);
  return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor));
}

test('every link leads to a file, and to a heading in it', () => {
  const broken = pages.flatMap((page) =>
    [...prose(page).matchAll(/\]\((?!https?:)([^)\s]+)\)/g)]
      .filter(([, link]) => !resolves(page, link))
      .map(([, link]) => `${page}: ${link}`),
  );
  assert.deepEqual(broken, []);
});

test('every script and source file that a page names exists', () => {
  const folders =
    'bench|cli|cluster|dashboard|database|engine|examples|http|mobile|replicator|scripts|support|tests|views';
  const path = RegExp(`(?<=[\\s\`(])(scripts/[\\w/.-]*\\w|(${folders})/[\\w/]+\\.[\\w.]*\\w)`, 'g');
  const missing = pages.flatMap((page) =>
    (read(page).match(path) ?? [])
      .filter((name) => !existsSync(join(root, name)))
      .map((name) => `${page}: ${name}`),
  );
  assert.deepEqual(missing, []);
});

test('the README lists every page', () => {
  const readme = read('README.md');
  assert.deepEqual(
    pages.filter((page) => page !== 'README.md' && !readme.includes(`(${page})`)),
    [],
  );
});
