import { createContext } from 'preact';
import { useContext } from 'preact/hooks';

import { call, hasStatus } from './api';

export interface User {
  name: string;
  roles: string[];
}

export const UserContext = createContext<User>({ name: '', roles: [] });

/** It decides only what is offered. The server decides what is allowed. */
export const useIsServerAdmin = () => useContext(UserContext).roles.includes('_admin');

/** `null` if nobody is signed in. */
export async function currentUser() {
  try {
    const { userCtx } = await call<{ userCtx: User | { name: null } }>('GET', '_session');
    return userCtx.name === null ? null : userCtx;
  } catch (error) {
    if (hasStatus(error, 401)) return null;
    throw error;
  }
}

export async function signIn(name: string, password: string) {
  await call('POST', '_session', { body: { name, password } });
  const user = await currentUser();
  if (!user) throw new Error('The browser did not keep the session. Allow cookies for this address.');
  return user;
}

export async function signOut() {
  try {
    await call('DELETE', '_session');
  } catch (error) {
    if (!hasStatus(error, 401)) throw error;
  }
}
