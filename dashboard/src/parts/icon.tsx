const PATHS = {
  plus: 'M8 3v10M3 8h10',
  close: 'M4 4l8 8M12 4l-8 8',
  check: 'M3 8.5l3.2 3.2L13 4.5',
  left: 'M10 3L5 8l5 5',
  right: 'M6 3l5 5-5 5',
  arrow: 'M2.5 8h11M9.5 4l4 4-4 4',
  search: 'M7 12A5 5 0 107 2a5 5 0 000 10zM10.7 10.7L14 14',
  warning: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1',
  theme: 'M13.5 9.5A6 6 0 016.5 2.5a6 6 0 107 7z',
  file: 'M4 1.5h5l3.5 3.5v9.5H4zM9 1.5V5h3.5',
  sprout: 'M8 14V7M8 9.5C8 6.5 6 5 2.5 5c0 3 2 4.5 5.5 4.5zM8 7c0-3 2-4.5 5.5-4.5C13.5 5.5 11.5 7 8 7z',
};

export type IconName = keyof typeof PATHS;

export const Icon = ({ name }: { name: IconName }) => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);
