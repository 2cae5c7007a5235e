import { useMemo, useState } from 'preact/hooks';

import { callExact, path } from '../core/api';
import { idOf, listDocuments, PAGE_SIZE, revOf, type DocumentPage } from '../core/documents';
import { shortRev } from '../core/format';
import { useLoad, usePaging, useRemembered, useSettled } from '../core/hooks';
import { jsonObject, parseObject, withMembers, type Json } from '../core/json';
import { databaseLink, documentLink } from '../core/router';
import { Editor, Inline } from '../parts/code';
import { SearchField, submitting } from '../parts/forms';
import { Icon } from '../parts/icon';
import { Badge, Pager, Table, type Column } from '../parts/layout';
import { Empty, Loaded, Notice } from '../parts/states';

const EXAMPLE_SELECTOR = '{"type": "order", "total": {"$gt": 100}}';
const OWN_FIELDS = { _id: undefined, _rev: undefined, _conflicts: undefined, _attachments: undefined };

interface Found extends DocumentPage {
  lacksIndex?: boolean;
}

async function find(db: string, selector: string, bookmark: string | undefined, signal: AbortSignal) {
  const request = {
    selector: parseObject(selector, 'The selector'),
    limit: PAGE_SIZE,
    bookmark,
    conflicts: true,
  };
  const reply = await callExact('POST', path`${db}/_find`, { body: jsonObject(request), signal });
  const docs = reply.get('docs')!.elements;
  return {
    docs,
    next: docs.length === PAGE_SIZE ? reply.get('bookmark')?.string : undefined,
    lacksIndex: /no matching index/i.test(reply.get('warning')?.string ?? ''),
  } satisfies Found;
}

/** A document may be megabytes long, and the list is drawn again at each keystroke. */
function Fields({ doc }: { doc: Json }) {
  return <Inline json={useMemo(() => withMembers(doc, OWN_FIELDS), [doc])} />;
}

const columns = (db: string): Column<Json>[] => [
  {
    name: 'Id',
    class: 'id',
    cell: (doc) => (
      <>
        <a href={documentLink(db, idOf(doc))}>{idOf(doc)}</a>{' '}
        {doc.get('_conflicts') && <Badge tone="warning">Conflict</Badge>}
        {doc.get('_attachments') && (
          <span class="muted" role="img" aria-label="Has attachments" title="Has attachments">
            <Icon name="file" />
          </span>
        )}
      </>
    ),
  },
  { name: 'Fields', class: 'wide clipped', cell: (doc) => <Fields doc={doc} /> },
  {
    name: 'Revision',
    class: 'minor tight',
    cell: (doc) => <code class="muted">{shortRev(revOf(doc))}</code>,
  },
];

function SelectorForm({ applied, onApply }: { applied: string; onApply(selector: string): void }) {
  const [text, setText] = useState(applied);
  const apply = () => onApply(text.trim());
  return (
    <form class="toolbar" onSubmit={submitting(apply)}>
      <Editor
        label="Selector"
        value={text}
        onValue={setText}
        onSubmit={apply}
        placeholder={EXAMPLE_SELECTOR}
        lines={1}
      />
      <button>Search</button>
    </form>
  );
}

export function Documents({ db }: { db: string }) {
  const [bySelector, setBySelector] = useRemembered('documents.bySelector', false);
  const [typed, setTyped] = useRemembered('documents.prefix', '');
  const [applied, setApplied] = useRemembered('documents.selector', '');
  const settled = useSettled(typed);
  const [prefix, selector] = bySelector ? ['', applied] : [settled, ''];
  const paging = usePaging<string>('documents.page', JSON.stringify([prefix, selector]));
  const page = useLoad<Found>(
    (signal) =>
      selector ? find(db, selector, paging.start, signal) : listDocuments(db, prefix, paging.start, signal),
    [db, prefix, selector, paging.start],
  );

  const nothing = () => {
    if (paging.number > 1) return <Empty title="No more documents">The previous page was the last.</Empty>;
    if (!selector && !prefix)
      return (
        <Empty title="No documents yet">
          Write one with New document, or point an app’s sync at this database.
        </Empty>
      );
    return (
      <Empty icon="search" title="No document matches">
        {selector
          ? 'Check the fields’ names and types: "1" is not 1.'
          : 'Ids are matched from their start, and case counts.'}
      </Empty>
    );
  };

  return (
    <div class="card">
      <div class="toolbar">
        <div class="switch" role="group" aria-label="Search by">
          <button aria-pressed={!bySelector} onClick={() => setBySelector(false)}>
            By id
          </button>
          <button aria-pressed={bySelector} onClick={() => setBySelector(true)}>
            By selector
          </button>
        </div>
        {!bySelector && <SearchField label="Id starts with" value={typed} onValue={setTyped} />}
        <a class="button primary last" href={databaseLink(db, 'new-document')}>
          <Icon name="plus" /> New document
        </a>
      </div>
      {bySelector && (
        <SelectorForm
          applied={applied}
          onApply={(text) => (text === applied ? page.reload() : setApplied(text))}
        />
      )}
      <Loaded from={page}>
        {({ docs, next, lacksIndex }) => (
          <>
            {lacksIndex && (
              <Notice>
                No index serves this selector, so the documents are read one by one. In a large database, add
                one with <code>POST /{db}/_index</code>.
              </Notice>
            )}
            {docs.length > 0 ? <Table label="Documents" columns={columns(db)} rows={docs} /> : nothing()}
            <Pager paging={paging} next={next} />
          </>
        )}
      </Loaded>
    </div>
  );
}
