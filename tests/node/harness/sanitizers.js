// Under a sanitizer, a report ends the program that made it, and fails the test file that started the program.
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Whether the program was built with a sanitizer, which multiplies its memory and time. @param {string} program */
export function isSanitized(program) {
  const cache = join(dirname(program), 'CMakeCache.txt');
  return existsSync(cache) && /^CMAKE_CXX_FLAGS_RELEASE:.*-fsanitize/m.test(readFileSync(cache, 'utf8'));
}

/** Makes every program that this process starts write its reports into `folder`. @param {string} folder */
export function collectReports(folder) {
  for (const name of ['ASAN_OPTIONS', 'UBSAN_OPTIONS', 'TSAN_OPTIONS'])
    process.env[name] = `${process.env[name] ?? ''}:halt_on_error=1:log_path=${join(folder, 'report')}`;
}

/** @param {string} folder */
export function failOnReports(folder) {
  for (const name of readdirSync(folder)) {
    const report = readFileSync(join(folder, name), 'utf8');
    if (!/^SUMMARY: /m.test(report)) continue;
    console.error(report);
    process.exitCode = 1;
  }
}
