// Windows of one browser share their storage. Each claims a number of its own, and so plays a separate device.

/** After a reload, the old page's lock may take a moment to go. */
const RELOAD_WAIT_MS = 1000;

/** Holds the number's lock until the window closes. */
const claim = (number: number, options: LockOptions) =>
  new Promise<boolean>((resolve) => {
    navigator.locks
      .request(`device-${number}`, options, (lock) => {
        resolve(lock !== null);
        return lock && new Promise(() => {});
      })
      .catch(() => resolve(false));
  });

/** A window keeps its number across reloads. A copy of it, which inherits `sessionStorage`, finds that one taken. */
export async function claimDevice() {
  const remembered = Number(sessionStorage.getItem('device'));
  if (remembered && (await claim(remembered, { signal: AbortSignal.timeout(RELOAD_WAIT_MS) })))
    return remembered;

  let number = 1;
  while (!(await claim(number, { ifAvailable: true }))) ++number;
  if (number !== remembered) sessionStorage.clear();
  sessionStorage.setItem('device', String(number));
  return number;
}
