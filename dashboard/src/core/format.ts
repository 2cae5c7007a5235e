// The words around these are English, so their forms are too.
const LOCALE = 'en';

const whole = new Intl.NumberFormat(LOCALE);
const rounded = new Intl.NumberFormat(LOCALE, { maximumSignificantDigits: 3 });
const brief = new Intl.NumberFormat(LOCALE, { notation: 'compact', maximumSignificantDigits: 3 });
const relative = new Intl.RelativeTimeFormat(LOCALE);

export const number = (value: number) => whole.format(value);
export const compact = (value: number) => brief.format(value);
export const count = (value: number, noun: string) => `${number(value)} ${noun}${value === 1 ? '' : 's'}`;

export function size(bytes: number) {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${rounded.format(bytes / 1000 ** power)} ${units[power]}`;
}

export function ago(time: string) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const units = [
    ['day', 86_400],
    ['hour', 3600],
    ['minute', 60],
  ] as const;
  const unit = units.find(([, length]) => seconds >= length);
  return unit ? relative.format(-Math.floor(seconds / unit[1]), unit[0]) : 'just now';
}

export const shortRev = (rev: string) => rev.slice(0, rev.indexOf('-') + 8);
export const generationOf = (rev: string) => parseInt(rev);

export const clipped = (text: string, length: number) =>
  text.length > length ? `${text.slice(0, length)}…` : text;
