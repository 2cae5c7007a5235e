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

interface Stub {
  content_type: string;
  length: number;
}

interface Props {
  db: string;
  doc: Json;
  /** Without it they are only shown. */
  onChanged?(): void;
  /** A change would make a new revision under the editor's unsaved text. */
  isLocked?: boolean;
}

export function Attachments({ db, doc, onChanged, isLocked }: Props) {
  const [id, rev, stubs] = [idOf(doc), revOf(doc), doc.get('_attachments')];
  const picker = useRef<HTMLInputElement>(null);
  const uploading = useAction();
  const mayChange = onChanged && !isLocked;

  async function upload(files: File[]) {
    let parent = rev;
    try {
      for (const file of files) {
        const options = { query: { rev: parent }, body: file };
        parent = (await call<{ rev: string }>('PUT', path`${db}/${id}/${file.name}`, options)).rev;
        toast(`Attached ${file.name}`);
      }
    } finally {
      picker.current!.value = '';
    }
    onChanged?.();
  }

  async function remove(name: string) {
    await saveDocument(db, withMembers(doc, { _attachments: withMembers(stubs, { [name]: undefined }) }));
    toast(`Removed ${name}`);
    onChanged?.();
  }

  // The server sends attachments in a sandbox, so one that is opened cannot act as this page.
  const item = ([name, stub]: [string, Json], index: number) => {
    const { content_type: type, length } = stub.plain<Stub>();
    const href = [id, name].every(fitsInPath) ? url(path`${db}/${id}/${name}`, { rev }) : undefined;
    const hasPreview =
      href && type.startsWith('image/') && length <= LARGEST_PREVIEW && index < MOST_PREVIEWS;
    return (
      <li key={name}>
        <span class="thumbnail">
          {hasPreview ? <img src={href} alt="" loading="lazy" /> : <Icon name="file" />}
        </span>
        <div class="grow">
          <a href={href} target="_blank" rel="noopener">
            {name}
          </a>
          <small>
            {type} · {size(length)}
          </small>
        </div>
        {mayChange && (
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

  const actions = mayChange ? (
    <button aria-busy={uploading.isBusy} onClick={() => picker.current?.click()}>
      <Icon name="plus" /> {uploading.isBusy ? 'Uploading…' : 'Attach files'}
    </button>
  ) : (
    isLocked && <span class="muted">Save the fields to change these</span>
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
