import { useLayoutEffect, useRef, useState } from 'preact/hooks';

import { hasStatus } from '../core/api';
import { useAction } from '../core/hooks';
import { signIn, type User } from '../core/session';
import { submitting, TextField } from '../parts/forms';
import { Problem } from '../parts/states';

const WHERE_THE_PASSWORD_IS =
  'The server printed its admin’s password at its first start. To set another, start it with COPPICE_USER and COPPICE_PASSWORD.';

export function SignIn({ expired, onSignedIn }: { expired: User | null; onSignedIn(user: User): void }) {
  const [name, setName] = useState(expired?.name ?? '');
  const [password, setPassword] = useState('');
  const action = useAction();
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    // An open dialog would keep the keyboard from this form.
    for (const dialog of document.querySelectorAll('dialog')) dialog.close();
    form.current?.querySelectorAll('input')[expired ? 1 : 0]?.focus();
  }, []);
  const submit = () => action.run(async () => onSignedIn(await signIn(name, password)));

  return (
    <main class="gate">
      <form ref={form} class="card stack" onSubmit={submitting(submit)}>
        <img src="icon.svg" alt="" width="44" height="44" />
        <div>
          <h1>Sign in to Coppice</h1>
          <p class="muted">
            {expired ? 'Your session has ended. The page is as you left it.' : location.host}
          </p>
        </div>
        <TextField label="Name" value={name} onValue={setName} autocomplete="username" required />
        <TextField
          label="Password"
          value={password}
          onValue={setPassword}
          autocomplete="current-password"
          isSecret
          required
        />
        <Problem
          error={action.error}
          advice={hasStatus(action.error, 401) ? WHERE_THE_PASSWORD_IS : undefined}
        />
        <button class="primary" aria-busy={action.isBusy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
