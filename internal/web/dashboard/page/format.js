const numbers = new Intl.NumberFormat();
const times = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

export const DAY = 86_400_000;
export const count = (n) => numbers.format(n);
export const moment = (at) => moments.format(at);
export const clock = (at) => (Date.now() - at < DAY ? times : days).format(at);
export const words = (phase) => phase.replaceAll("_", " ");
export const naturally = new Intl.Collator(undefined, { numeric: true }).compare;

export function duration(ms) {
  const seconds = Math.round(ms / 1000);
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 9950) return `${Number((ms / 1000).toFixed(1))}s`;
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  const pair = (large, unit, small, smallUnit) => (small ? `${large}${unit} ${small}${smallUnit}` : `${large}${unit}`);
  return minutes < 60 ? pair(minutes, "m", seconds % 60, "s") : pair(Math.floor(minutes / 60), "h", minutes % 60, "m");
}

// matcher finds every word of a filter in a text, in any case. * stands for anything, and -word excludes.
export function matcher(filter) {
  const terms = filter.toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
    const wanted = word.length === 1 || !word.startsWith("-");
    return { wanted, parts: word.slice(wanted ? 0 : 1).split("*") };
  });
  const holds = (text, parts) => {
    let from = 0;
    return parts.every((part) => {
      const at = text.indexOf(part, from);
      from = at + part.length;
      return at >= 0;
    });
  };
  return (text) => terms.every(({ wanted, parts }) => holds(text.toLowerCase(), parts) === wanted);
}
