// Showing and editing JSON and JavaScript.
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';

import { clipped, size } from '../core/format';
import { indented, type Json } from '../core/json';

/** Past this, colouring would slow down typing. */
const MOST_COLOURED = 30_000;
/** Browsers take seconds to lay out a text area much longer than this, so it waits to be asked for. */
const MOST_OPENED = 200_000;
const LONGEST_INLINE = 240;
const LONGEST_BLOCK = 2000;

const TOKEN =
  /(\/\/.*)|("(?:[^"\\\n]|\\.)*"(?=\s*:))|("(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?)|(-?\b\d[\d.eE+-]*|\b(?:true|false|null)\b)|\b(function|return|if|else|for|of|in|var|let|const|emit)\b/g;
/** In the order of TOKEN's groups. */
const TOKEN_KINDS = ['comment', 'key', 'string', 'literal', 'keyword'];

function coloured(text: string) {
  const pieces: (string | JSX.Element)[] = [];
  let end = 0;
  for (const match of text.matchAll(TOKEN)) {
    const kind = TOKEN_KINDS[match.slice(1).findIndex((group) => group !== undefined)];
    pieces.push(text.slice(end, match.index), <span class={kind}>{match[0]}</span>);
    end = match.index + match[0].length;
  }
  return [...pieces, text.slice(end)];
}

/** On one line, cut short if it is long. */
export const Inline = ({ json }: { json: Json }) => (
  <code class="code">{coloured(clipped(json.text, LONGEST_INLINE))}</code>
);

/** On several lines, unless it is short. */
export function Block({ json }: { json: Json }) {
  const text = json.text.length > 40 && json.text.length <= LONGEST_BLOCK ? indented(json) : json.text;
  return <code class="code block">{coloured(clipped(text, 2 * LONGEST_BLOCK))}</code>;
}

/** execCommand is the only way to insert text that Undo knows of. */
function keepIndent(event: JSX.TargetedKeyboardEvent<HTMLTextAreaElement>) {
  const before = event.currentTarget.value.slice(0, event.currentTarget.selectionStart);
  const line = before.slice(before.lastIndexOf('\n') + 1);
  event.preventDefault();
  document.execCommand('insertText', false, `\n${/^ */.exec(line)![0]}${/[[{]$/.test(line) ? '  ' : ''}`);
}

interface EditorProps {
  label: string;
  value: string;
  /** Without it, the text is only shown. */
  onValue?(value: string): void;
  /** For Ctrl-Enter. */
  onSubmit?(): void;
  placeholder?: string;
  lines?: number;
}

/** A plain text area, so that keys and screen readers work as anywhere, over a coloured copy of its text. */
export function Editor({ label, value, onValue, onSubmit, placeholder, lines = 3 }: EditorProps) {
  const [isOpen, setIsOpen] = useState(value.length <= MOST_OPENED);
  const isColoured = value.length <= MOST_COLOURED;
  const onKeyDown = (event: JSX.TargetedKeyboardEvent<HTMLTextAreaElement>) => {
    if (event.key !== 'Enter' || event.isComposing || !onValue) return;
    if (event.ctrlKey || event.metaKey) onSubmit?.();
    else keepIndent(event);
  };
  if (!isOpen) {
    return (
      <div class="padded stack">
        <code class="code block">{coloured(clipped(value, LONGEST_INLINE))}</code>
        <div>
          <button type="button" onClick={() => setIsOpen(true)}>
            Show all {size(value.length)}
          </button>
        </div>
      </div>
    );
  }
  return (
    <div class={`editor ${isColoured ? 'coloured' : ''}`}>
      {isColoured && (
        <pre class="code" aria-hidden="true">
          {coloured(value)}
          {'\n'}
        </pre>
      )}
      <textarea
        key="text"
        aria-label={label}
        value={value}
        placeholder={placeholder}
        rows={isColoured ? lines : 30}
        readOnly={!onValue}
        spellcheck={false}
        autocapitalize="off"
        autocomplete="off"
        onInput={(event) => onValue?.(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
    </div>
  );
}
