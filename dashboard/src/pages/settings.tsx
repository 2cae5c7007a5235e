import { useState } from 'preact/hooks';

import { ApiError, call, callExact, path } from '../core/api';
import { useAction, useLoad } from '../core/hooks';
import { withMembers, type Json } from '../core/json';
import { go, link, useUnsaved } from '../core/router';
import { useIsServerAdmin } from '../core/session';
import { Editor } from '../parts/code';
import { ConfirmButton, NameList, TextField } from '../parts/forms';
import { Panel } from '../parts/layout';
import { Loaded, Notice, Problem } from '../parts/states';
import { toast } from '../parts/toast';

const EXAMPLE_ACCESS =
  "None. For example:\n\nfunction (doc) {\n  read('role:' + doc.clinic);\n  write('user:' + doc.owner);\n}";

type Group = 'admins' | 'members';
type Kind = 'names' | 'roles';

/** It edits the object in place, so whatever else is in it stays. */
function Security({ db, saved, onSaved }: { db: string; saved: Json; onSaved(): void }) {
  const [security, setSecurity] = useState(saved);
  const saving = useAction();
  const isUnsaved = security.text !== saved.text;
  useUnsaved(isUnsaved);

  const listed = (group: Group, kind: Kind) => security.get(group)?.get(kind)?.plain<string[]>() ?? [];
  const list = (label: string, group: Group, kind: Kind) => {
    const change = (names: string[]) =>
      setSecurity(withMembers(security, { [group]: withMembers(security.get(group), { [kind]: names }) }));
    return <NameList label={label} value={listed(group, kind)} onValue={change} />;
  };
  const setAccess = (source: string) =>
    setSecurity(withMembers(security, { document_access: source || undefined }));
  const save = () =>
    saving.run(async () => {
      // The object has no revision, so this is the only guard against undoing somebody else's change.
      if ((await readSecurity(db)).text !== saved.text)
        throw new ApiError(409, 'conflict', 'The security has changed.');
      await call('PUT', path`${db}/_security`, { body: security });
      toast('Security saved');
      onSaved();
    });

  const actions = (
    <>
      {isUnsaved && <span class="muted">Unsaved</span>}
      <button class="primary" aria-busy={saving.isBusy} onClick={save}>
        Save
      </button>
    </>
  );
  return (
    <Panel title="Security" actions={actions}>
      <Problem error={saving.error} />
      <div class="setting">
        <div>
          <h4>Members</h4>
          <p class="muted">They read and write documents.</p>
        </div>
        <div class="pair">
          {list('Member names', 'members', 'names')}
          {list('Member roles', 'members', 'roles')}
        </div>
      </div>
      <div class="setting">
        <div>
          <h4>Admins</h4>
          <p class="muted">They also change design documents and these settings.</p>
        </div>
        <div class="pair">
          {list('Admin names', 'admins', 'names')}
          {list('Admin roles', 'admins', 'roles')}
        </div>
      </div>
      <div class="setting">
        <div>
          <h4>Access by document</h4>
          <p class="muted">
            A function that names who may read and write each document. Without one, members have them all.
          </p>
        </div>
        <Editor
          label="Access by document"
          value={security.get('document_access')?.string ?? ''}
          onValue={setAccess}
          onSubmit={save}
          placeholder={EXAMPLE_ACCESS}
          lines={6}
        />
      </div>
      {listed('members', 'names').length + listed('members', 'roles').length === 0 && (
        <Notice>With no members named, this database is open to anyone, even without signing in.</Notice>
      )}
    </Panel>
  );
}

const readSecurity = (db: string, signal?: AbortSignal) =>
  callExact('GET', path`${db}/_security`, { signal });

function DeleteDatabase({ db }: { db: string }) {
  const [typed, setTyped] = useState('');
  const remove = async () => {
    if (typed !== db) throw new Error('That is not this database’s name.');
    await call('DELETE', path`${db}`);
    toast(`Deleted ${db}`);
    go(link());
  };
  return (
    <ConfirmButton title={`Delete ${db}?`} verb="Delete database" onSubmit={remove}>
      <p>All its documents and attachments go, and this cannot be undone. Replicas keep their copies.</p>
      <TextField label="Type its name to confirm" value={typed} onValue={setTyped} required />
    </ConfirmButton>
  );
}

function Upkeep({ db }: { db: string }) {
  const compacting = useAction();
  const compact = async () => {
    await call('POST', path`${db}/_compact`);
    toast('Compaction started');
  };
  return (
    <Panel title="Upkeep">
      <Problem error={compacting.error} />
      <ul class="items">
        <li>
          <p class="grow">Compaction drops the bodies of old revisions. It also runs by itself.</p>
          <button onClick={() => compacting.run(compact)}>Compact now</button>
        </li>
        {useIsServerAdmin() && (
          <li>
            <p class="grow">Deleting the database removes it from this server for good.</p>
            <DeleteDatabase db={db} />
          </li>
        )}
      </ul>
    </Panel>
  );
}

export function Settings({ db }: { db: string }) {
  const security = useLoad((signal) => readSecurity(db, signal), [db]);
  return (
    <>
      <h2 class="unseen">Settings</h2>
      <Loaded from={security}>
        {(saved) => <Security key={saved.text} db={db} saved={saved} onSaved={security.reload} />}
      </Loaded>
      <Upkeep db={db} />
    </>
  );
}
