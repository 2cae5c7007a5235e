import { useState } from 'preact/hooks';

import { saveDocument } from '../core/documents';
import { jsonObject, parseObject } from '../core/json';
import { Checkbox, Dialog, TextField } from '../parts/forms';
import { toast } from '../parts/toast';

export const REPLICATOR = '_replicator';

interface Endpoint {
  place: string;
  username: string;
  password: string;
}

const BLANK: Endpoint = { place: '', username: '', password: '' };

const isRemote = ({ place }: Endpoint) => /^\s*https?:/i.test(place);

function describe(endpoint: Endpoint) {
  const { place, username, password } = endpoint;
  return isRemote(endpoint) && username
    ? { url: place.trim(), auth: { basic: { username, password } } }
    : place.trim();
}

function EndpointFields({
  label,
  value,
  onValue,
}: {
  label: string;
  value: Endpoint;
  onValue(value: Endpoint): void;
}) {
  const field = (name: keyof Endpoint) => ({
    value: value[name],
    onValue: (text: string) => onValue({ ...value, [name]: text }),
  });
  return (
    <>
      <TextField
        label={label}
        placeholder="A database here, or https://host/database"
        {...field('place')}
        required
      />
      {isRemote(value) && (
        <div class="pair">
          <TextField label={`${label} user`} {...field('username')} />
          <TextField
            label={`${label} password`}
            {...field('password')}
            autocomplete="new-password"
            isSecret
          />
        </div>
      )}
    </>
  );
}

/** It writes to `_replicator`, so that the replication outlives a restart. */
export function NewReplication({ onStarted, onClose }: { onStarted(): void; onClose(): void }) {
  const [source, setSource] = useState(BLANK);
  const [target, setTarget] = useState(BLANK);
  const [selector, setSelector] = useState('');
  const [continuous, setContinuous] = useState(true);
  const [create, setCreate] = useState(true);
  const [isTwoWay, setIsTwoWay] = useState(false);

  const start = async () => {
    const shared = {
      continuous,
      selector: selector.trim() ? parseObject(selector, 'The selector') : undefined,
    };
    const [from, to] = [describe(source), describe(target)];
    await saveDocument(
      REPLICATOR,
      jsonObject({ source: from, target: to, create_target: create, ...shared }),
    );
    if (isTwoWay) await saveDocument(REPLICATOR, jsonObject({ source: to, target: from, ...shared }));
    toast('Replication started');
    onStarted();
  };
  return (
    <Dialog title="New replication" verb="Start" onSubmit={start} onClose={onClose}>
      <EndpointFields label="Source" value={source} onValue={setSource} />
      <EndpointFields label="Target" value={target} onValue={setTarget} />
      <TextField
        label="Only documents that match"
        placeholder='{"clinic": "north"}'
        hint="A selector. Leave it empty for all."
        value={selector}
        onValue={setSelector}
      />
      <div>
        <Checkbox label="Keep following changes" value={continuous} onValue={setContinuous} />
        <Checkbox label="Create the target if it is missing" value={create} onValue={setCreate} />
        <Checkbox label="Sync both ways" value={isTwoWay} onValue={setIsTwoWay} />
      </div>
    </Dialog>
  );
}
