import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const entryPoint = createRequire(import.meta.url).resolve('vega-datasets');

/**
 * A JSON file of npm's vega-datasets, parsed.
 * @param {string} name @returns {any}
 */
export function dataset(name) {
  return JSON.parse(readFileSync(entryPoint.replace(/build[/\\]index\.js$/, `data/${name}`), 'utf8'));
}
