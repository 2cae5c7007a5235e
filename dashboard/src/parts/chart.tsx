import { compact } from '../core/format';

export interface Bar {
  label: string;
  /** As the server wrote it. Only the bar's length goes through a double. */
  amount: string;
}

/** In pixels. */
const HEIGHT = 180;
const MARGIN = 20;
/** With more bars than this, their labels would not be legible, and the table has them anyway. */
const MOST_LABELLED = 12;
const LONGEST_AMOUNT = 8;

export function BarChart({ bars, label }: { bars: Bar[]; label: string }) {
  const values = bars.map(({ amount }) => Number(amount)).filter(Number.isFinite);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const y = (value: number) => MARGIN + ((high - value) / (high - low || 1)) * (HEIGHT - 2 * MARGIN);
  const percent = (slots: number) => `${(100 * slots) / bars.length}%`;
  const isLabelled = bars.length <= MOST_LABELLED;
  const thickness = Math.min(0.7, bars.length / 10);

  const draw = ({ label: key, amount }: Bar, index: number) => {
    const value = Number(amount);
    if (!Number.isFinite(value)) return null;
    return (
      <g key={key} class={value < 0 ? 'negative' : ''}>
        <title>{`${key}: ${amount}`}</title>
        <rect
          x={percent(index + (1 - thickness) / 2)}
          width={percent(thickness)}
          y={y(Math.max(value, 0))}
          height={Math.max(1, Math.abs(y(value) - y(0)))}
          rx="3"
        />
        {isLabelled && (
          <text x={percent(index + 0.5)} y={y(value) + (value < 0 ? 14 : -6)}>
            {amount.length > LONGEST_AMOUNT ? compact(value) : amount}
          </text>
        )}
      </g>
    );
  };

  return (
    <div class="chart" role="img" aria-label={label}>
      <svg width="100%" height={HEIGHT}>
        {bars.map(draw)}
        <line x1="0" x2="100%" y1={y(0)} y2={y(0)} />
      </svg>
      <div class={isLabelled ? 'labels' : 'labels ends'}>
        {(isLabelled ? bars : [bars[0]!, bars.at(-1)!]).map((bar) => (
          <span>{bar.label}</span>
        ))}
      </div>
    </div>
  );
}
