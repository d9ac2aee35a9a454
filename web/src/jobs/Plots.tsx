import { usePoll } from "../api";
import { duration, size } from "../format";
import type { Usage } from "../types";
import { Alert, Empty } from "../widgets";

const percent = (value: number) => `${value}%`;

/** Each with the least top of its scale, so that an idle task's noise does not fill the plot. */
const MEASURES = [
  ["cpu_percent", "CPU", percent, 100],
  ["memory_bytes", "Memory", size, 1],
  ["gpu_busy_percent", "GPU", percent, 100],
  ["gpu_memory_bytes", "GPU memory", size, 1],
] as const;

function Plot({
  points,
  since,
  measure: [key, title, show, least],
}: {
  points: Usage[];
  since: number;
  measure: (typeof MEASURES)[number];
}) {
  const known = points.flatMap((point) => (point[key] === null ? [] : [{ at: point.at_ms, value: point[key] }]));
  const [first, last] = [known[0], known.at(-1)];
  if (!first || !last) return null;
  const peak = Math.max(...known.map(({ value }) => value));
  const height = (value: number) => 100 - (92 * value) / Math.max(peak, least);
  const line = known.map(({ at, value }) => `${(100 * (at - first.at)) / (last.at - first.at || 1)},${height(value)}`);
  const curve = [...line, `100,${height(last.value)}`].join(" ");
  return (
    <figure class="plot">
      <figcaption>
        {title} <span class="note">peak {show(peak)}</span>
      </figcaption>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img">
        <title>{`${title} over time; last ${show(last.value)}`}</title>
        <polygon points={`0,100 ${curve} 100,100`} />
        <polyline points={curve} />
      </svg>
      <div class="axis">
        <span>{duration(Math.max(first.at - since, 0))}</span>
        <span>{duration(Math.max(last.at - since, 0))}</span>
      </div>
    </figure>
  );
}

export function Plots({
  path,
  task,
  since,
  hasEnded,
}: {
  path: string;
  task: string;
  since: number;
  hasEnded: boolean;
}) {
  const { answer: points, problem } = usePoll<Usage[]>(`${path}/usage?${new URLSearchParams({ task })}`, 2000);
  return (
    <section class="card" aria-labelledby="usage">
      <h2 id="usage">Used by {task || "all tasks"}</h2>
      <Alert problem={problem} />
      {points?.length === 0 && (
        <Empty>{hasEnded ? "There are no readings. The first comes after a second." : "No readings yet."}</Empty>
      )}
      <div class="plots">
        {points && MEASURES.map((measure) => <Plot key={measure[0]} points={points} since={since} measure={measure} />)}
      </div>
    </section>
  );
}
