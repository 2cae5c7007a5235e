// cached_clang_tidy.js BUILD_FOLDER FILES
//
// Runs clang-tidy on the files, and remembers those that pass in the user's cache folder. The key holds nothing
// that depends on where the project is, so every clone shares the results.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, homedir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { promisify } from 'node:util';

const CLANG_TIDY = 'clang-tidy-19';
// The compiler's warnings are the build's business, and some of its flags are g++'s alone.
const FLAGS = ['--quiet', '--extra-arg=-w', '--extra-arg=-Wno-error'];

const execute = promisify(execFile);
const root = process.cwd();
const [buildFolder, ...files] = process.argv.slice(2);
const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'coppice', 'clang-tidy');
const { stdout: version } = await execute(CLANG_TIDY, ['--version']);

/**
 * A source file and the project's headers that it includes, directly or not, with their text.
 * @param {string} file @param {Map<string, string>} found
 */
function withHeaders(file, found = new Map()) {
  if (found.has(file) || !existsSync(file)) return found;
  const text = readFileSync(file, 'utf8');
  found.set(file, text);
  for (const [, header] of text.matchAll(/^\s*#\s*include\s+"(.+?)"/gm)) {
    withHeaders(header, found);
    withHeaders(join(dirname(file), header), found);
  }
  return found;
}

/** The `.clang-tidy` files that apply in a folder. @param {string} folder @returns {string[]} */
function configurations(folder) {
  const file = join(folder, '.clang-tidy');
  const own = existsSync(file) ? [readFileSync(file, 'utf8')] : [];
  return folder === '.' ? own : [...own, ...configurations(dirname(folder))];
}

/** @param {{file: string, command: string}} entry */
function translationUnit(entry) {
  const file = relative(root, entry.file);
  const inputs = withHeaders(file);
  const command = entry.command.replaceAll(root, '');
  const key = JSON.stringify([version, FLAGS, configurations(dirname(file)), command, [...inputs]]);
  return { file, inputs, passMark: join(cache, createHash('sha256').update(key).digest('hex')) };
}

// Clang refuses this flag of g++'s, so it gets a copy of the commands without it.
const database = readFileSync(join(buildFolder, 'compile_commands.json'), 'utf8').replaceAll(
  ' -mstringop-strategy=libcall',
  '',
);
const databaseFolder = join(buildFolder, 'clang-tidy');
mkdirSync(databaseFolder, { recursive: true });
writeFileSync(join(databaseFolder, 'compile_commands.json'), database);

/** @type {Parameters<typeof translationUnit>[0][]} */
const commands = JSON.parse(database);
const units = commands.map(translationUnit);

// A header is checked through a source file that includes it: if possible, one that is checked anyway.
const chosen = units.filter(({ file }) => files.includes(file));
for (const file of files) {
  if (chosen.some(({ inputs }) => inputs.has(file))) continue;
  chosen.push(...units.filter(({ inputs }) => inputs.has(file)).slice(0, 1));
}

const queue = chosen.filter(({ passMark }) => !existsSync(passMark));
console.log(`clang-tidy: ${queue.length} to check, ${chosen.length - queue.length} unchanged`);
mkdirSync(cache, { recursive: true });

async function work() {
  for (let unit; (unit = queue.pop());) {
    try {
      await execute(CLANG_TIDY, [...FLAGS, '-p', databaseFolder, unit.file], { maxBuffer: Infinity });
      writeFileSync(unit.passMark, '');
    } catch (error) {
      const { stdout, message } = /** @type {Error & {stdout?: string}} */ (error);
      console.error(stdout || message);
      process.exitCode = 1;
    }
  }
}

await Promise.all(Array.from({ length: availableParallelism() }, work));
