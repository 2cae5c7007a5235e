import type { ComponentChildren, JSX } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';

import { useAction } from '../core/hooks';
import { Icon } from './icon';
import { Problem } from './states';

export const submitting = (action: () => unknown) => (event: Event) => {
  event.preventDefault();
  action();
};

type InputProps = Pick<
  JSX.InputHTMLAttributes,
  'required' | 'placeholder' | 'autocomplete' | 'autofocus' | 'id' | 'aria-label' | 'aria-describedby'
> & { value: string; onValue(value: string): void; isSecret?: boolean };

const Input = ({ onValue, isSecret, ...attributes }: InputProps) => (
  <input
    type={isSecret ? 'password' : 'text'}
    autocomplete="off"
    autocapitalize="off"
    spellcheck={false}
    {...attributes}
    onInput={(event) => onValue(event.currentTarget.value)}
  />
);

export function TextField({ label, hint, ...input }: InputProps & { label: string; hint?: string }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <Input {...input} id={id} aria-describedby={hint && `${id}-hint`} />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export const SearchField = ({ label, ...input }: InputProps & { label: string }) => (
  <div class="search">
    <Icon name="search" />
    <Input aria-label={label} placeholder={label} {...input} />
  </div>
);

interface Control<T> {
  label: string;
  value: T;
  onValue(value: T): void;
}

export const Checkbox = ({ label, value, onValue }: Control<boolean>) => (
  <label class="checkbox">
    <input type="checkbox" checked={value} onChange={(event) => onValue(event.currentTarget.checked)} />
    {label}
  </label>
);

export function Select({
  label,
  value,
  onValue,
  options,
}: Control<string> & { options: [string, string][] }) {
  const id = useId();
  return (
    <div class="field inline">
      <label for={id}>{label}</label>
      <select id={id} value={value} onChange={(event) => onValue(event.currentTarget.value)}>
        {options.map(([option, text]) => (
          <option value={option}>{text}</option>
        ))}
      </select>
    </div>
  );
}

/** Names may hold commas and spaces, so each is entered by itself. Leaving the box adds what it holds. */
export function NameList({ label, value: names, onValue }: Control<string[]>) {
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  const add = (box: HTMLInputElement) => {
    const name = box.value.trim();
    box.value = '';
    if (name && !names.includes(name)) onValue([...names, name]);
  };
  const addOnEnter = (event: JSX.TargetedKeyboardEvent<HTMLInputElement>) => {
    if (event.key !== 'Enter' || event.isComposing || !event.currentTarget.value) return;
    event.preventDefault();
    add(event.currentTarget);
  };
  const remove = (name: string) => {
    onValue(names.filter((other) => other !== name));
    input.current?.focus();
  };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <div class="names">
        {names.map((name) => (
          <span class="badge plain" key={name}>
            {name}
            <button type="button" aria-label={`Remove ${name}`} onClick={() => remove(name)}>
              <Icon name="close" />
            </button>
          </span>
        ))}
        <input
          key="input"
          id={id}
          ref={input}
          placeholder="Add…"
          autocomplete="off"
          autocapitalize="off"
          onKeyDown={addOnEnter}
          onBlur={(event) => add(event.currentTarget)}
        />
      </div>
    </div>
  );
}

interface DialogProps {
  title: string;
  /** The button that does it. */
  verb: string;
  isDestructive?: boolean;
  /** The dialog closes when this succeeds, and otherwise shows its error. */
  onSubmit(): unknown;
  onClose(): void;
  children: ComponentChildren;
}

export function Dialog({ title, verb, isDestructive, onSubmit, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const action = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();
  const submit = async () => {
    await onSubmit();
    close();
  };
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <form class="stack" onSubmit={submitting(() => action.run(submit))}>
        <h2 id={id}>{title}</h2>
        {children}
        <Problem error={action.error} />
        <div class="actions">
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button class={isDestructive ? 'destructive' : 'primary'} aria-busy={action.isBusy}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

interface DialogButtonProps {
  class?: string;
  /** For a button whose text does not say what it acts on. */
  label?: string;
  dialog(onClose: () => void): ComponentChildren;
  children: ComponentChildren;
}

export function DialogButton({ dialog, label, children, class: style }: DialogButtonProps) {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <>
      <button type="button" class={style} aria-label={label} onClick={() => setIsOpen(true)}>
        {children}
      </button>
      {isOpen && dialog(() => setIsOpen(false))}
    </>
  );
}

type ConfirmProps = Pick<DialogProps, 'title' | 'verb' | 'onSubmit' | 'children'> & { label?: string };

/** A button for what cannot be undone. The children say what will be lost. */
export const ConfirmButton = ({ label, ...dialog }: ConfirmProps) => (
  <DialogButton
    class="cautious"
    label={label}
    dialog={(onClose) => <Dialog {...dialog} isDestructive onClose={onClose} />}
  >
    {dialog.verb}
  </DialogButton>
);
