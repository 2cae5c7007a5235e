import { useState } from 'preact/hooks';

import { ApiError, call, hasStatus, path } from '../core/api';
import { deleteDocument, idOf, listDocuments, saveDocument } from '../core/documents';
import { useLoad, usePaging, useRemembered, useSettled, useTitle } from '../core/hooks';
import { withMembers, type Json } from '../core/json';
import { databaseLink } from '../core/router';
import { ConfirmButton, Dialog, DialogButton, NameList, SearchField, TextField } from '../parts/forms';
import { Icon } from '../parts/icon';
import { Badge, Heading, Pager, Table, type Column } from '../parts/layout';
import { Empty, Loaded } from '../parts/states';
import { toast } from '../parts/toast';

const USERS = '_users';
const ID_PREFIX = 'org.couchdb.user:';

const nameOf = (account: Json) => idOf(account).slice(ID_PREFIX.length);
const rolesOf = (account?: Json) => account?.get('roles')?.elements.map((role) => role.string) ?? [];

interface DialogProps {
  onSaved(): void;
  onClose(): void;
}

function AccountDialog({ account, onSaved, onClose }: DialogProps & { account?: Json }) {
  const [name, setName] = useState(account ? nameOf(account) : '');
  const [password, setPassword] = useState('');
  const [roles, setRoles] = useState(rolesOf(account));
  const save = async () => {
    const fields = { _id: ID_PREFIX + name, type: 'user', name, roles, password: password || undefined };
    await saveDocument(USERS, withMembers(account, fields)).catch((error) => {
      throw !account && hasStatus(error, 409)
        ? new ApiError(409, 'file_exists', 'That user exists already.')
        : error;
    });
    toast(`Saved ${name}`);
    onSaved();
  };
  return (
    <Dialog
      title={account ? `Edit ${name}` : 'New user'}
      verb={account ? 'Save' : 'Create'}
      onSubmit={save}
      onClose={onClose}
    >
      {!account && <TextField label="Name" value={name} onValue={setName} required />}
      <TextField
        label="Password"
        hint={account && 'Leave it empty to keep the present one. A new one signs the user out.'}
        value={password}
        onValue={setPassword}
        autocomplete="new-password"
        required={!account}
        isSecret
      />
      <NameList label="Roles" value={roles} onValue={setRoles} />
    </Dialog>
  );
}

function AccountActions({ account, onSaved }: { account: Json; onSaved(): void }) {
  const name = nameOf(account);
  const remove = async () => {
    await deleteDocument(USERS, account);
    toast(`Deleted ${name}`);
    onSaved();
  };
  return (
    <div class="actions">
      <DialogButton
        label={`Edit ${name}`}
        dialog={(onClose) => <AccountDialog {...{ account, onSaved, onClose }} />}
      >
        Edit
      </DialogButton>
      <ConfirmButton title={`Delete ${name}?`} verb="Delete" label={`Delete ${name}`} onSubmit={remove}>
        <p>They can no longer sign in or sync. Their documents stay.</p>
      </ConfirmButton>
    </div>
  );
}

const columns = (onSaved: () => void): Column<Json>[] => [
  {
    name: 'Name',
    class: 'id',
    cell: (account) => (
      <>
        <span class="name">{nameOf(account)}</span>{' '}
        {account.get('_conflicts') && (
          <a class="badge warning" href={databaseLink(USERS, 'conflicts', idOf(account))}>
            In conflict: cannot sign in
          </a>
        )}
      </>
    ),
  },
  { name: 'Roles', class: 'wide', cell: (account) => rolesOf(account).map((role) => <Badge>{role}</Badge>) },
  {
    name: 'Actions',
    class: 'end',
    cell: (account) => <AccountActions account={account} onSaved={onSaved} />,
  },
];

function AdminDialog({ onSaved, onClose }: DialogProps) {
  const [name, setName] = useState('');
  const [password, setPassword] = useState('');
  const save = async () => {
    await call('PUT', path`_node/_local/_config/admins/${name}`, { body: password });
    toast(`Saved ${name}`);
    onSaved();
  };
  return (
    <Dialog title="Set an admin’s password" verb="Save" onSubmit={save} onClose={onClose}>
      <TextField label="Name" hint="A new name makes a new admin." value={name} onValue={setName} required />
      <TextField
        label="Password"
        value={password}
        onValue={setPassword}
        autocomplete="new-password"
        required
        isSecret
      />
    </Dialog>
  );
}

function Admins() {
  const admins = useLoad((signal) => call<object>('GET', '_node/_local/_config/admins', { signal }), []);
  return (
    <>
      <Heading title="Server admins" about="They may do anything, in every database.">
        <DialogButton dialog={(onClose) => <AdminDialog onSaved={admins.reload} onClose={onClose} />}>
          Add or change
        </DialogButton>
      </Heading>
      <div class="card">
        <Loaded from={admins}>
          {(hashes) => (
            <ul class="items">
              {Object.keys(hashes).map((name) => (
                <li class="name">{name}</li>
              ))}
            </ul>
          )}
        </Loaded>
      </div>
    </>
  );
}

export function Users() {
  useTitle('Users');
  const [typed, setTyped] = useRemembered('users.prefix', '');
  const prefix = useSettled(typed);
  const paging = usePaging<string>('users.page', prefix);
  const page = useLoad(
    (signal) => listDocuments(USERS, ID_PREFIX + prefix, paging.start, signal),
    [prefix, paging.start],
  );
  return (
    <>
      <Heading
        level="h1"
        title="Users"
        about="Give them access in each database’s settings, by name or by role."
      >
        <DialogButton
          class="primary"
          dialog={(onClose) => <AccountDialog onSaved={page.reload} onClose={onClose} />}
        >
          <Icon name="plus" /> New user
        </DialogButton>
      </Heading>
      <div class="card">
        <div class="toolbar">
          <SearchField label="Name starts with" value={typed} onValue={setTyped} />
        </div>
        <Loaded from={page}>
          {({ docs, next }) => (
            <>
              {docs.length > 0 ? (
                <Table label="Users" columns={columns(page.reload)} rows={docs} keyOf={idOf} />
              ) : (
                <Empty title={prefix ? 'No user matches' : 'No users yet'}>
                  Make one with New user, so that apps need not sign in as an admin.
                </Empty>
              )}
              <Pager paging={paging} next={next} />
            </>
          )}
        </Loaded>
      </div>
      <Admins />
    </>
  );
}
