// Pages are addressed by the fragment: #/db/NAME/documents/ID.
import { useLayoutEffect, useState } from 'preact/hooks';

export const link = (...segments: string[]) => `#/${segments.map(encodeURIComponent).join('/')}`;
export const databaseLink = (db: string, ...rest: string[]) => link('db', db, ...rest);
export const documentLink = (db: string, id: string) => databaseLink(db, 'documents', id);

/** The editors that hold something unsaved. */
const unsaved = new Set<object>();

export const mayDiscard = () => unsaved.size === 0 || confirm('Discard your unsaved changes?');

/** Asks before the page is left while `isUnsaved`. */
export function useUnsaved(isUnsaved: boolean) {
  useLayoutEffect(() => {
    if (!isUnsaved) return;
    const editor = {};
    const warn = (event: Event) => unsaved.has(editor) && event.preventDefault();
    unsaved.add(editor);
    addEventListener('beforeunload', warn);
    return () => {
      unsaved.delete(editor);
      removeEventListener('beforeunload', warn);
    };
  }, [isUnsaved]);
}

/** For when the page's work is done, so it does not ask. */
export function go(address: string) {
  unsaved.clear();
  location.hash = address;
}

function segmentsOf(hash: string) {
  try {
    return hash.split('/').slice(1).map(decodeURIComponent);
  } catch {
    return [hash];
  }
}

export function useRoute() {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const follow = () => {
      if (location.hash === hash) return;
      if (mayDiscard()) setHash(location.hash);
      else history.pushState(null, '', hash);
    };
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, [hash]);
  return { hash, segments: segmentsOf(hash) };
}
