import { render } from 'preact';
import { useEffect, useState } from 'preact/hooks';

import { refusals } from './core/api';
import { useLoad } from './core/hooks';
import { currentUser, UserContext, type User } from './core/session';
import { Shell } from './pages/shell';
import { SignIn } from './pages/sign_in';
import { Problem } from './parts/states';
import { restoreTheme } from './parts/theme';

function App({ initial }: { initial: User | null }) {
  const [user, setUser] = useState(initial);
  const [hasExpired, setHasExpired] = useState(false);

  useEffect(() => {
    // A 401 is also how the server tells a user that something is for admins.
    const check = () => currentUser().then((now) => now ?? setHasExpired(true), reportNothing);
    refusals.addEventListener('refused', check);
    return () => refusals.removeEventListener('refused', check);
  }, []);

  const enter = (signedIn: User) => {
    setUser(signedIn);
    setHasExpired(false);
  };

  // The pages stay behind the form, so that a session that ends costs no unsaved work.
  return (
    <>
      {(!user || hasExpired) && <SignIn expired={user} onSignedIn={enter} />}
      {user && (
        <div key={user.name} hidden={hasExpired}>
          <UserContext.Provider value={user}>
            <Shell onSignedOut={() => setUser(null)} />
          </UserContext.Provider>
        </div>
      )}
    </>
  );
}

/** The request that was refused already shows its own error. */
function reportNothing() {}

function Start() {
  const session = useLoad(currentUser, []);
  if (session.value !== undefined) return <App initial={session.value} />;
  return (
    <main class="gate">
      <Problem error={session.error} retry={session.reload} />
    </main>
  );
}

render(<Start />, document.body);
restoreTheme();
