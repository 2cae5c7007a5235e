import { useEffect, useState } from 'preact/hooks';

import { Icon } from './icon';

const SHOWN_FOR = 4000;

let show: ((message: { text: string }) => void) | undefined;

/** Says that something worked. Failures stay beside what failed. */
export const toast = (text: string) => show?.({ text });

export function Toasts() {
  const [message, setMessage] = useState<{ text: string }>();
  useEffect(() => {
    show = setMessage;
    const timer = message && setTimeout(() => setMessage(undefined), SHOWN_FOR);
    return () => clearTimeout(timer);
  }, [message]);
  return (
    <div role="status">
      {message && (
        <p class="toast">
          <Icon name="check" /> {message.text}
        </p>
      )}
    </div>
  );
}
