// Draws each workload that the SDK ran as bars of speed, relative to vgi-worker's.
import { figure, ratio } from './report.js';

const WIDTH = 820;
const LEFT = 220;
const FULL_BAR = 400;
const BAR = 15;
const GAP = 13;
const TOP = 72;
const SERIES = [
  { label: 'vgi-worker', color: '#0b6fb8', time: ({ ours }) => ours },
  { label: 'Official SDK', color: '#e08a1e', time: ({ sdk }) => sdk },
];

const text = (x, y, content, attributes = '') => `<text x="${x}" y="${y}" ${attributes}>${content}</text>`;
const box = (x, y, width, height, color) =>
  `<rect x="${x}" y="${y}" width="${width}" height="${height}" fill="${color}"/>`;

export function drawChart(results) {
  const title = 'First queries on one thread: longer is faster';
  const parts = [text(16, 26, title, 'font-size="16" font-weight="bold"')];
  let x = 16;
  for (const { label, color } of SERIES) {
    parts.push(box(x, 40, 12, 12, color), text(x + 17, 51, label));
    x += 45 + label.length * 6.5;
  }

  let y = TOP;
  for (const result of results) {
    const bars = SERIES.map(({ color, time }) => ({ color, ms: time(result) })).filter(({ ms }) => ms);
    const fastest = Math.min(...bars.map(({ ms }) => ms));
    parts.push(text(LEFT - 10, y + 12, result.title, 'text-anchor="end"'));
    for (const [index, { color, ms }] of bars.entries()) {
      const width = Math.max(1, Math.round((FULL_BAR * fastest) / ms));
      const label = index === 0 ? `${figure(ms)} ms` : `${ratio(ms / result.ours)} the time`;
      parts.push(box(LEFT, y, width, BAR - 2, color), text(LEFT + width + 6, y + 11, label, 'font-size="12"'));
      y += BAR;
    }
    y += GAP;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${y}" width="${WIDTH}" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<title>${title}</title>`,
    box(0, 0, WIDTH, y, '#fff'),
    ...parts,
    '</svg>\n',
  ].join('\n');
}
