function rounded(value: number): string {
  return value.toLocaleString("en", {
    maximumSignificantDigits: value >= 100 ? 6 : 3,
    maximumFractionDigits: value >= 100 ? 0 : 2,
    roundingPriority: "lessPrecision",
  });
}

export function microseconds(time: number): string {
  return time >= 1e6 ? `${rounded(time / 1e6)} s` : `${rounded(time / 1e3)} ms`;
}

export function duration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 60) return microseconds(milliseconds * 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Each step is 1024, as on the command line. */
export function size(bytes: number): string {
  const step = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${rounded(bytes / 1024 ** step)} ${["B", "KiB", "MiB", "GiB", "TiB"][step]}`;
}

export function countOf(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Without the codes that colour a terminal. */
export function plain(text: string): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they start with one.
  return text.replace(/\u001b\[[0-9;?]*[A-Za-z]/g, "");
}
