// What surrounds every page, and which page an address means.
import { useContext, useErrorBoundary, useLayoutEffect, useRef } from 'preact/hooks';

import { useAction, useTitle } from '../core/hooks';
import { link, mayDiscard, useRoute } from '../core/router';
import { signOut, useIsServerAdmin, UserContext } from '../core/session';
import { Heading } from '../parts/layout';
import { Empty, Problem } from '../parts/states';
import { ThemeButton } from '../parts/theme';
import { Toasts } from '../parts/toast';
import { Database } from './database';
import { Databases } from './databases';
import { Sync } from './sync';
import { Users } from './users';

function Nowhere() {
  useTitle('No such page');
  return (
    <>
      <Heading level="h1" title="No such page" />
      <div class="card">
        <Empty title="This address leads nowhere">
          Start again from <a href={link()}>the databases</a>.
        </Empty>
      </div>
    </>
  );
}

function Page({ segments: [section = '', db, ...rest] }: { segments: string[] }) {
  const [error, retry] = useErrorBoundary();
  if (error) return <Problem error={error} retry={retry} />;
  if (section === '') return <Databases />;
  if (section === 'db' && db) return <Database db={db} segments={rest} />;
  if (section === 'sync') return <Sync />;
  if (section === 'users') return <Users />;
  return <Nowhere />;
}

export function Shell({ onSignedOut }: { onSignedOut(): void }) {
  const { hash, segments } = useRoute();
  const user = useContext(UserContext);
  const isAdmin = useIsServerAdmin();
  const leaving = useAction();
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [hash]);

  const current = segments[0] === 'db' ? '' : (segments[0] ?? '');
  const item = (section: string, text: string) => (
    <a href={link(section)} aria-current={section === current ? 'page' : undefined}>
      {text}
    </a>
  );
  const leave = () => mayDiscard() && leaving.run(() => signOut().then(onSignedOut));

  return (
    <>
      <header class="bar">
        <span class="brand">
          <img src="icon.svg" alt="" width="26" height="26" />
          <span>Coppice</span>
        </span>
        <nav aria-label="Server">
          {item('', 'Databases')}
          {isAdmin && item('sync', 'Sync')}
          {isAdmin && item('users', 'Users')}
        </nav>
        <div class="account">
          <span class="muted">{user.name}</span>
          <ThemeButton />
          <button class="quiet" onClick={leave}>
            Sign out
          </button>
        </div>
      </header>
      <main ref={main} class="page" tabIndex={-1}>
        <Problem error={leaving.error} />
        <Page key={segments.slice(0, 2).join('/')} segments={segments} />
        <Toasts />
      </main>
    </>
  );
}
