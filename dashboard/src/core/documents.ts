// Reading and saving one document. The id travels in the body, where any id can: see fitsInPath.
import { ApiError, call, callExact, path } from './api';
import { Json, withMembers } from './json';

export const DESIGN_PREFIX = '_design/';

interface Failure {
  error: string;
  reason: string;
}

const STATUSES: Record<string, number> = { unauthorized: 401, forbidden: 403, not_found: 404, conflict: 409 };
const errorOf = ({ error, reason }: Failure) => new ApiError(STATUSES[error] ?? 400, error, reason);

export const idOf = (doc: Json | undefined) => doc?.get('_id')?.string ?? '';
export const revOf = (doc: Json | undefined) => doc?.get('_rev')?.string ?? '';
export const isDeleted = (doc: Json) => doc.get('_deleted')?.text === 'true';

async function winningRev(db: string, id: string, signal?: AbortSignal) {
  type Listed = { rows: [{ value?: { rev: string } }] };
  const { rows } = await call<Listed>('POST', path`${db}/_all_docs`, { body: { keys: [id] }, signal });
  if (!rows[0].value) throw errorOf({ error: 'not_found', reason: 'missing' });
  return rows[0].value.rev;
}

/** The winner, even if it is a tombstone, or else `rev`. */
export async function readDocument(db: string, id: string, rev?: string, signal?: AbortSignal) {
  const docs = [{ id, rev: rev ?? (await winningRev(db, id, signal)) }];
  const reply = await callExact('POST', path`${db}/_bulk_get`, { body: { docs }, signal });
  const result = reply.get('results')!.elements[0]!.get('docs')!.elements[0]!;
  const doc = result.get('ok');
  if (!doc) throw errorOf(result.get('error')!.plain());
  return doc;
}

export async function saveDocument(db: string, doc: Json) {
  type Saved = { id: string; rev: string };
  const body = Json.parse(`{"docs":[${doc.text}]}`);
  const [result] = await call<[Saved | Failure]>('POST', path`${db}/_bulk_docs`, { body });
  if ('error' in result) throw errorOf(result);
  return result;
}

/** Keeps the fields if asked, since a tombstone passes a sync's filter only if it matches too. */
export function deleteDocument(db: string, doc: Json, { keepFields = false } = {}) {
  const changes = { _id: idOf(doc), _rev: revOf(doc), _deleted: true, _attachments: undefined };
  return saveDocument(db, withMembers(keepFields ? doc : undefined, changes));
}

/** The query for names that start with `prefix`, from `start` on if that is given. */
export const prefixRange = (prefix: string, start = prefix) => ({
  start_key: JSON.stringify(start),
  end_key: JSON.stringify(`${prefix}\u{10FFFF}`),
});

export interface DocumentPage {
  docs: Json[];
  /** Where the next page starts, if there is one. */
  next?: string;
}

export const PAGE_SIZE = 25;

export async function listDocuments(
  db: string,
  prefix: string,
  start: string | undefined,
  signal: AbortSignal,
) {
  const query = { ...prefixRange(prefix, start), limit: PAGE_SIZE + 1, include_docs: true, conflicts: true };
  const reply = await callExact('GET', path`${db}/_all_docs`, { query, signal });
  const docs = reply.get('rows')!.elements.map((row) => row.get('doc')!);
  return { docs: docs.slice(0, PAGE_SIZE), next: idOf(docs[PAGE_SIZE]) || undefined } satisfies DocumentPage;
}
