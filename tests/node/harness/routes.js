// The server's routes as its router lists them, so that a test cannot miss a new one.
import { execFileSync } from 'node:child_process';
import { dirname, join } from 'node:path';

import { COPPICE_BIN } from './program.js';

/**
 * Each route once, such as `{method: 'GET', pattern: '/{db}/{docid}/{name...}'}`. One that answers every method
 * has the method `*`.
 */
export function routes() {
  const text = execFileSync(join(dirname(COPPICE_BIN), 'tests', 'list_routes'), { encoding: 'utf8' });
  const lines = new Set(text.trimEnd().split('\n'));
  return [...lines]
    .map((line) => ({ method: line.split(' ')[0], pattern: line.split(' ')[1] }))
    .filter(({ method, pattern }) => method === '*' || !lines.has(`* ${pattern}`));
}
