// The library as apps meet it: the examples, the JVM binding, and what is installed and packaged.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import {
  copyFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

import { COPPICE_BIN, freshName, startServer, tempFolder } from './harness.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const build = dirname(COPPICE_BIN);
const lib = join(build, 'lib');
const cache = readFileSync(join(build, 'CMakeCache.txt'), 'utf8');
const setting = (name) => new RegExp(`^${name}:\\w+=(.*)$`, 'm').exec(cache)?.[1] ?? '';
// A sanitizer's runtime must be in the program itself, and these programs are built without.
const unsanitized = { skip: setting('CMAKE_CXX_FLAGS_RELEASE').includes('sanitize') && 'sanitized build' };

const server = await startServer({ config: '[chttpd_auth]\niterations = 10\n' });
const newUrl = () => `${server.url}/${freshName()}`;

async function run(program, args, { env, ...options } = {}) {
  return promisify(execFile)(program, args, {
    env: { ...process.env, ...env },
    maxBuffer: Infinity,
    ...options,
  });
}

/** What a program prints. The library itself prints nothing. */
async function lines([program, ...args], ...more) {
  const { stdout, stderr } = await run(program, [...args, ...more]);
  assert.equal(stderr, '');
  return stdout.trimEnd().split('\n');
}

async function java(source, folder = lib, jar = join(lib, 'coppice.jar')) {
  const classes = tempFolder();
  await run('javac', ['-cp', jar, '-d', classes, join(root, source)]);
  const name = /(\w+)\.java$/.exec(source)[1];
  return ['java', '-Xcheck:jni', '-cp', `${jar}:${classes}`, `-Djava.library.path=${folder}`, name];
}

const balances = (amounts) => Object.entries(amounts).map(([key, value]) => JSON.stringify({ key, value }));

async function assertSyncs(ledger) {
  const url = newUrl();
  await lines(ledger, tempFolder(), url, 'ann', 'bob', '7');
  assert.deepEqual(await lines(ledger, tempFolder(), url), ['Synced.', ...balances({ ann: -7, bob: 7 })]);
}

/** A copy of the app's project, outside the checkout. */
function appSources() {
  const folder = tempFolder();
  cpSync(join(root, 'tests/mobile/app'), folder, { recursive: true });
  copyFileSync(join(root, 'examples/embedded/ledger.c'), join(folder, 'ledger.c'));
  return folder;
}

test('ledgers in C, C++ and Java take transfers offline, and agree once they sync', unsanitized, async () => {
  const ledgers = [
    [join(build, 'tests/mobile/ledger_c')],
    [join(build, 'tests/mobile/ledger_cpp')],
    await java('examples/embedded/Ledger.java'),
  ];
  const devices = ledgers.map((ledger) => [...ledger, tempFolder()]);
  const url = newUrl();
  const away = await startServer();
  await away.stop();
  const recordOffline = async (device, index) => {
    const amount = 10 ** index;
    assert.deepEqual(await lines(device, `${away.url}/ledger`, 'ann', 'bob', String(amount)), [
      'Not synced: timeout',
      ...balances({ ann: -amount, bob: amount }),
    ]);
  };
  await Promise.all(devices.map(recordOffline));
  for (const device of devices) await lines(device, url);
  for (const device of devices) {
    assert.deepEqual(await lines(device, url), ['Synced.', ...balances({ ann: -111, bob: 111 })]);
  }
});

test('a folder that a server holds is refused, naming the server', unsanitized, async () => {
  await assert.rejects(run(join(build, 'tests/mobile/ledger_c'), [server.data, newUrl()]), {
    stderr: /^folder_in_use: .* by the server at http:/,
  });
});

test('the JVM binding', unsanitized, async () => {
  assert.deepEqual(await lines(await java('tests/mobile/jvm/BindingTest.java')), ['6 passed']);
});

test('the libraries export their headers and nothing else', unsanitized, async () => {
  const declared = (header) =>
    readFileSync(join(root, 'mobile/include', header), 'utf8').match(/(?<=^COPPICE_API \S+ )\w+/gm);
  const exported = (name) => lines(['nm', '--dynamic', '--defined-only', '-j', join(lib, name)]);
  assert.deepEqual((await exported('libcoppice.so')).sort(), declared('coppice.h').sort());
  assert.deepEqual(
    (await exported('libcoppice_peer.so')).sort(),
    [...declared('coppice.h'), ...declared('coppice_peer.h')].sort(),
  );
});

test('the stripped library is under 3 MB', unsanitized, async () => {
  const stripped = join(tempFolder(), 'stripped.so');
  await run('strip', ['-o', stripped, join(lib, 'libcoppice.so')]);
  assert.ok(statSync(stripped).size < 3e6, `${statSync(stripped).size} bytes`);
});

test('an installation serves CMake, pkg-config, Clang modules and Java', unsanitized, async () => {
  const [prefix, app] = [tempFolder(), appSources()];
  await run('cmake', ['--install', build, '--prefix', prefix]);
  const libraries = join(prefix, setting('CMAKE_INSTALL_LIBDIR'));
  assert.match((await run(join(prefix, 'bin/coppice'), ['--version'])).stdout, /\d+\.\d+/);

  await run('cmake', ['-G', 'Ninja', '-B', 'build', `-DCMAKE_PREFIX_PATH=${prefix}`], { cwd: app });
  await run('cmake', ['--build', 'build'], { cwd: app });
  await assertSyncs([join(app, 'build/ledger')]);

  const env = { PKG_CONFIG_PATH: join(libraries, 'pkgconfig') };
  const flags = (await run('pkg-config', ['--cflags', '--libs', 'coppice'], { env })).stdout
    .trim()
    .split(' ');
  await run('cc', ['ledger.c', '-o', 'plain', `-Wl,-rpath,${libraries}`, ...flags], { cwd: app });
  await assertSyncs([join(app, 'plain')]);

  // Swift finds and compiles a module as Objective-C's @import does.
  writeFileSync(
    join(app, 'import.m'),
    '@import Coppice; @import Coppice.Peer; void f(void) { coppice_serve(coppice_open_in_memory(0), 0, 0); }',
  );
  const modules = ['-fmodules', '-fmodules-cache-path=modules', '-Wall', '-Werror'];
  await run('clang-19', [...modules, '-fsyntax-only', `-I${prefix}/include`, 'import.m'], { cwd: app });

  await assertSyncs(
    await java('examples/embedded/Ledger.java', libraries, join(prefix, 'share/java/coppice.jar')),
  );
});

test('the .deb and the tarball hold the program, the library and the service', unsanitized, async () => {
  const folder = tempFolder();
  await run('cpack', ['--config', join(build, 'CPackConfig.cmake'), '-B', folder]);
  const find = (ending) => join(folder, readdirSync(folder).find((name) => name.endsWith(ending)) ?? ending);
  assert.match((await run('dpkg-deb', ['--field', find('.deb'), 'Depends'])).stdout, /libleveldb/);
  await run('dpkg-deb', ['--extract', find('.deb'), join(folder, 'deb')]);
  const tarball = tempFolder();
  await run('tar', ['-xf', find('.tar.gz'), '--strip-components=1', '-C', tarball]);
  for (const prefix of [join(folder, 'deb/usr'), tarball]) {
    for (const file of ['include/coppice.h', 'lib/libcoppice.so', 'lib/systemd/system/coppice.service']) {
      assert.ok(existsSync(join(prefix, file)), join(prefix, file));
    }
    assert.match((await run(join(prefix, 'bin/coppice'), ['--version'])).stdout, /\d+\.\d+/);
  }
});

test('FetchContent builds the library alone, with or without JavaScript', unsanitized, async () => {
  const repository = tempFolder();
  const git = (...args) => run('git', [`--git-dir=${repository}`, ...args], { cwd: root });
  await git('init', '--bare', '--initial-branch=main');
  await git(`--work-tree=${root}`, 'add', '.');
  await git(
    `--work-tree=${root}`,
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@localhost',
    'commit',
    '-m',
    'All',
  );

  const app = appSources();
  const options = { cwd: app, env: { CCACHE_BASEDIR: join(app, 'build/coppice') } };
  const same = [
    'CMAKE_BUILD_TYPE',
    'CMAKE_CXX_FLAGS_RELEASE',
    'CMAKE_CXX_COMPILER_LAUNCHER',
    'COPPICE_WARNINGS_AS_ERRORS',
    'QuickJS_INCLUDE_DIR',
    'QuickJS_LIBRARY',
  ].map((name) => `-D${name}=${setting(name)}`);
  const rebuild = async (...settings) => {
    await run('cmake', ['-G', 'Unix Makefiles', '-B', 'build', ...settings], options);
    await run('cmake', ['--build', 'build', '--parallel', String(availableParallelism())], options);
  };

  await rebuild(`-DCOPPICE_GIT=file://${repository}`, ...same);
  const ledger = join(app, 'build/ledger');
  await assertSyncs([ledger]);
  for (const part of ['cli', 'http', 'tests']) assert.ok(!existsSync(join(app, 'build/coppice/build', part)));

  await rebuild('-DCOPPICE_JAVASCRIPT=OFF');
  await assert.rejects(run(ledger, [tempFolder(), newUrl(), 'ann', 'bob', '7']), {
    stdout: 'Synced.\n',
    stderr: /^no_javascript: /,
  });
});
