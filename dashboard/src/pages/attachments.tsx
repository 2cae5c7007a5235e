import { useRef } from 'preact/hooks';

import { call, fitsInPath, path, url } from '../core/api';
import { idOf, revOf, saveDocument } from '../core/documents';
import { size } from '../core/format';
import { useAction } from '../core/hooks';
import { withMembers, type Json } from '../core/json';
import { ConfirmButton } from '../parts/forms';
import { Icon } from '../parts/icon';
import { Panel } from '../parts/layout';
import { Problem } from '../parts/states';
import { toast } from '../parts/toast';

/** A thumbnail is the whole picture, so only the first few, and small ones, get one. */
const LARGEST_PREVIEW = 2_000_000;
const MOST_PREVIEWS = 12;

export interface Stub {
  content_type: string;
  length: number;
  digest: string;
}

export const describeFile = (stub: Stub) => `${stub.content_type} · ${size(stub.length)}`;

interface Props {
  db: string;
  doc: Json;
  /** Without it they are only shown. */
  onChanged?(): void;
}

export function Attachments({ db, doc, onChanged }: Props) {
  const [id, rev, stubs] = [idOf(doc), revOf(doc), doc.get('_attachments')];
  const picker = useRef<HTMLInputElement>(null);
  const uploading = useAction();

  async function upload(files: File[]) {
    let parent = rev;
    try {
      for (const file of files) {
        const options = { query: { rev: parent }, body: file };
        parent = (await call<{ rev: string }>('PUT', path`${db}/${id}/${file.name}`, options)).rev;
        toast(`Attached ${file.name}`);
      }
    } finally {
      if (picker.current) picker.current.value = '';
      if (parent !== rev) onChanged?.();
    }
  }

  async function remove(name: string) {
    await saveDocument(db, withMembers(doc, { _attachments: withMembers(stubs, { [name]: undefined }) }));
    toast(`Removed ${name}`);
    onChanged?.();
  }

  // The server sends attachments in a sandbox, so one that is opened cannot act as this page.
  const item = ([name, json]: [string, Json], index: number) => {
    const stub = json.plain<Stub>();
    const href = [id, name].every(fitsInPath) ? url(path`${db}/${id}/${name}`, { rev }) : undefined;
    const hasPreview =
      href &&
      stub.content_type.startsWith('image/') &&
      stub.length <= LARGEST_PREVIEW &&
      index < MOST_PREVIEWS;
    return (
      <li key={name}>
        <span class="thumbnail">
          {hasPreview ? <img src={href} alt="" loading="lazy" /> : <Icon name="file" />}
        </span>
        <div class="grow">
          <a href={href} target="_blank" rel="noopener">
            {name}
          </a>
          <small>{describeFile(stub)}</small>
        </div>
        {onChanged && (
          <ConfirmButton
            title="Remove this attachment?"
            verb="Remove"
            label={`Remove ${name}`}
            onSubmit={() => remove(name)}
          >
            <p>The document’s next revision will not have “{name}”.</p>
          </ConfirmButton>
        )}
      </li>
    );
  };

  const actions = onChanged && (
    <button aria-busy={uploading.isBusy} onClick={() => picker.current?.click()}>
      <Icon name="plus" /> {uploading.isBusy ? 'Uploading…' : 'Attach files'}
    </button>
  );
  return (
    <Panel title="Attachments" actions={actions}>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => uploading.run(() => upload([...(currentTarget.files ?? [])]))}
      />
      <Problem error={uploading.error} />
      {stubs ? (
        <ul class="items">{[...stubs.members].map(item)}</ul>
      ) : (
        <p class="padded muted">None. Files that you attach sync with the document.</p>
      )}
    </Panel>
  );
}
