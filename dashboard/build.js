// node build.js OUTPUT   bundles src/, and writes it as the C++ source that defines files.hpp
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { basename, extname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';

import { build } from 'esbuild';

/** @type {Record<string, string>} */
const CONTENT_TYPES = {
  '.css': 'text/css; charset=utf-8',
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.svg': 'image/svg+xml',
};

/** @param {import('esbuild').OutputFile} file */
function initialiser({ path, contents }) {
  const etag = createHash('sha256').update(contents).digest('hex').slice(0, 16);
  const gzipped = gzipSync(contents, { level: 9 });
  const escaped = Array.from(gzipped, (byte) => `\\${byte.toString(8)}`).join('');
  const type = CONTENT_TYPES[extname(path)];
  return `{"${basename(path)}", "${type}", "${etag}", {"${escaped}", ${gzipped.length}}}`;
}

const { outputFiles } = await build({
  absWorkingDir: fileURLToPath(new URL('.', import.meta.url)),
  entryPoints: ['src/index.html', 'src/icon.svg', 'src/main.tsx', 'src/style.css'],
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome123', 'firefox121', 'safari17.5'],
  outdir: 'bundle',
  write: false,
});

writeFileSync(
  process.argv[2],
  `#include "dashboard/files.hpp"

coppice::http::DashboardFiles coppice::dashboard_files() {
  static constexpr http::DashboardFile files[] = {${outputFiles.map(initialiser).join(',\n')}};
  return files;
}
`,
);
