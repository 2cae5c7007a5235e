// Documents that replicators have been known to lose or mangle, and a way to tell whether they arrived.
import { createHash } from 'node:crypto';

import { Random } from './random.js';
import { attachment, edit, readEveryLeaf } from './replication.js';

const ODD_IDS = ['a/b+é%2F', 'with space', 'query?x=1&y#z', 'quote"back\\slash', '日本語😀', '_design/plain'];

/** Writes conflicts, tombstones, attachments and odd ids. Some ids are the same under every label. */
export async function writeAwkwardDocuments(db, label) {
  const random = new Random([...label].reduce((seed, letter) => seed * 31 + letter.charCodeAt(0), 0));
  const branch = (id, length, fields, root = 'a'.repeat(32)) => ({
    _id: id,
    _revisions: { start: length, ids: [...random.several(length - 1, length - 1, () => random.hex()), root] },
    ...fields,
  });

  await db.save([
    ...ODD_IDS.map((id) => ({ _id: id, label })),
    ...Array.from({ length: 1200 }, (_, n) => ({
      _id: `${label}-${n}`,
      n,
      nested: { list: [n, null, 'é'] },
    })),
  ]);
  await db.save(
    [
      branch('conflicted', 2, { label }),
      branch('conflicted', 10, { label }),
      branch('conflicted', 11, { _deleted: true }),
      branch(`${label}-tombstone`, 3, { _deleted: true, kept: 'field' }),
      branch(`${label}-long`, 300, { label }),
      ...Array.from({ length: 60 }, (_, n) => branch(`${label}-wide`, 2, { n })),
      ...[1, 2].map((n) =>
        branch(`${label}-leaves`, 2, {
          _attachments: { leaf: { ...attachment(`${label} ${n}`, 'x/y'), revpos: 2 } },
        }),
      ),
    ],
    { new_edits: false },
  );
  await db.save([
    {
      _id: `${label}-files`,
      _attachments: {
        'notes.txt': attachment(`${label} compresses well. `.repeat(5000), 'text/plain'),
        'dir/photo é.bin': attachment(random.bytes(300_000)),
        empty: attachment(''),
      },
    },
  ]);
  // In this revision the attachments are stubs.
  await edit(db, `${label}-files`, { edits: 1 });
}

/** Replaces each attachment by its type and a hash of its bytes: peers differ on digests of compressed text. */
function comparable({ _attachments = {}, ...doc }) {
  const files = Object.entries(_attachments).map(([name, { content_type: type, data }]) => [
    name,
    `${type} ${createHash('sha256').update(Buffer.from(data, 'base64')).digest('hex')}`,
  ]);
  return { ...doc, _attachments: Object.fromEntries(files) };
}

/** Every leaf of every document, with its history and attachments, by id and winner first. */
export const contents = async (db) => groupById(await readEveryLeaf(db));

/** The results of a bulk get, in the form that `contents` gives. */
export function groupById(results) {
  const byId = new Map();
  for (const { id, docs } of results)
    byId.set(id, [...(byId.get(id) ?? []), ...docs.map(({ ok }) => comparable(ok))]);
  return byId;
}
