import { Icon } from './icon';

const STORAGE_KEY = 'coppice.theme';

const systemTheme = () => (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light');

export function restoreTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(STORAGE_KEY) ?? '';
}

/** Switching back to what the system has goes back to following it. */
function switchTheme() {
  const next = (localStorage.getItem(STORAGE_KEY) ?? systemTheme()) === 'dark' ? 'light' : 'dark';
  if (next === systemTheme()) localStorage.removeItem(STORAGE_KEY);
  else localStorage.setItem(STORAGE_KEY, next);
  restoreTheme();
}

export const ThemeButton = () => (
  <button class="quiet" aria-label="Switch between light and dark" onClick={switchTheme}>
    <Icon name="theme" />
  </button>
);
