import { useMemo, useState } from 'preact/hooks';

import { hasStatus } from '../core/api';
import { deleteDocument, idOf, isDeleted, readDocument, revOf, saveDocument } from '../core/documents';
import { shortRev } from '../core/format';
import { useAction, useLoad } from '../core/hooks';
import { indented, parseObject, withMembers, type Json } from '../core/json';
import { databaseLink, documentLink, go, mayDiscard, useUnsaved } from '../core/router';
import { Editor } from '../parts/code';
import { ConfirmButton } from '../parts/forms';
import { BackLink, Heading, Panel } from '../parts/layout';
import { Loaded, Notice, Problem } from '../parts/states';
import { toast } from '../parts/toast';
import { isConflict, TreePanel, useTree } from '../parts/tree';
import { Attachments } from './attachments';

const AllDocuments = ({ db }: { db: string }) => (
  <BackLink href={databaseLink(db, 'documents')}>All documents</BackLink>
);

/** randomUUID is missing from pages that are served over plain HTTP. */
const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, '0')).join(
    '',
  );

export function NewDocument({ db, isPartitioned }: { db: string; isPartitioned: boolean }) {
  const blank = useMemo(() => `{\n  "_id": "${isPartitioned ? 'partition:' : ''}${randomId()}"\n}`, []);
  const [text, setText] = useState(blank);
  const saving = useAction();
  useUnsaved(text !== blank);
  const save = () =>
    saving.run(async () => {
      const { id } = await saveDocument(db, parseObject(text, 'The document'));
      toast('Document created');
      go(documentLink(db, id));
    });
  const actions = (
    <button class="primary" aria-busy={saving.isBusy} onClick={save}>
      Create
    </button>
  );
  return (
    <>
      <AllDocuments db={db} />
      <Heading title="New document" />
      <Panel title="JSON" actions={actions}>
        <Problem
          error={saving.error}
          advice={hasStatus(saving.error, 409) ? 'That _id is taken.' : undefined}
        />
        <Editor label="Document" value={text} onValue={setText} onSubmit={save} lines={14} />
      </Panel>
    </>
  );
}

interface RevisionProps {
  db: string;
  doc: Json;
  onChanged(): void;
}

/** The editor holds the fields alone. The id, revision and attachments are carried over as they are. */
const fieldsText = (doc: Json) =>
  indented(
    withMembers(doc, { _id: undefined, _rev: undefined, _attachments: undefined, _deleted: undefined }),
  );

function Winner({ db, doc, onChanged }: RevisionProps) {
  const saved = useMemo(() => fieldsText(doc), [doc]);
  // An edit outlives a new revision that has the same fields, as an upload makes.
  const [edit, setEdit] = useState({ of: saved, text: saved });
  const text = edit.of === saved ? edit.text : saved;
  const setText = (typed: string) => setEdit({ of: saved, text: typed });
  const saving = useAction();
  const deleted = isDeleted(doc);
  useUnsaved(text !== saved);

  const save = () =>
    saving.run(async () => {
      const fields = parseObject(text, 'The document');
      if (fields.get('_id') && idOf(fields) !== idOf(doc))
        throw new Error('An id cannot change. To make a copy, paste the fields into a new document.');
      // A deleted document is made again by naming no revision.
      const carried = deleted
        ? {}
        : { _rev: revOf(doc), _attachments: fields.get('_attachments') ?? doc.get('_attachments') };
      await saveDocument(db, withMembers(fields, { _id: idOf(doc), _rev: undefined, ...carried }));
      setText(fieldsText(fields));
      toast(deleted ? 'Document restored' : 'Document saved');
      onChanged();
    });
  // The server's own databases hold passwords.
  const keepFields = !/(^|\/)_(users|replicator)$/.test(db);
  const remove = async () => {
    await deleteDocument(db, doc, { keepFields });
    toast('Document deleted');
    go(databaseLink(db, 'documents'));
  };

  const actions = (
    <>
      {text !== saved && <span class="muted">Unsaved</span>}
      {!deleted && (
        <ConfirmButton title="Delete this document?" verb="Delete" onSubmit={remove}>
          <p>
            The deletion syncs to every replica. If the document is in conflict, the next side takes its
            place.
          </p>
          {keepFields && (
            <p class="muted">
              Its tombstone keeps the fields, so that filtered syncs carry it. To drop them, save it empty
              first.
            </p>
          )}
        </ConfirmButton>
      )}
      <button class="primary" aria-busy={saving.isBusy} onClick={save}>
        {deleted ? 'Restore' : 'Save'}
      </button>
    </>
  );
  return (
    <div class="stack">
      {deleted && <Notice>This document is deleted. Restore saves these fields as a new revision.</Notice>}
      <Panel title="Fields" actions={actions}>
        <Problem error={saving.error} />
        <Editor label="Document" value={text} onValue={setText} onSubmit={save} lines={10} />
      </Panel>
      {!deleted && <Attachments db={db} doc={doc} onChanged={onChanged} />}
    </div>
  );
}

function OtherRevision({ db, id, rev, onClose }: { db: string; id: string; rev: string; onClose(): void }) {
  const revision = useLoad((signal) => readDocument(db, id, rev, signal), [db, id, rev]);
  return (
    <div class="stack">
      <Panel
        title={`Revision ${shortRev(rev)}, read only`}
        actions={<button onClick={onClose}>Back to the winner</button>}
      >
        <Loaded from={revision}>
          {(doc) => <Editor label="Revision" value={indented(doc)} lines={10} />}
        </Loaded>
      </Panel>
      {revision.value?.get('_attachments') && <Attachments db={db} doc={revision.value} />}
    </div>
  );
}

export function Document({ db, id }: { db: string; id: string }) {
  const winner = useLoad((signal) => readDocument(db, id, undefined, signal), [db, id]);
  const tree = useTree(db, id);
  const [other, setOther] = useState<string>();
  const reload = () => {
    winner.reload();
    tree.reload();
  };
  const select = (rev: string) => {
    const wanted = rev === revOf(winner.value) ? undefined : rev;
    if (wanted === undefined || mayDiscard()) setOther(wanted);
  };

  return (
    <>
      <AllDocuments db={db} />
      <Heading
        title={<span class="mono">{id}</span>}
        about={winner.value && <code>{revOf(winner.value)}</code>}
      />
      {tree.value?.revisions.some(isConflict) && (
        <Notice>
          This document was edited in more than one place, and apps see only the winner.{' '}
          <a href={databaseLink(db, 'conflicts', id)}>Resolve the conflict</a>
        </Notice>
      )}
      <Loaded from={{ ...winner, reload }}>
        {(doc) => (
          <div class="split">
            {other ? (
              <OtherRevision db={db} id={id} rev={other} onClose={() => setOther(undefined)} />
            ) : (
              <Winner db={db} doc={doc} onChanged={reload} />
            )}
            <TreePanel tree={tree} selected={other ?? revOf(doc)} onSelect={select} />
          </div>
        )}
      </Loaded>
    </>
  );
}
