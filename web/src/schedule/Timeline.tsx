import { microseconds } from "../format";
import type { Computation, Span } from "../types";

export const PARTS = { transfer: "Transfer", wait: "Waiting its turn", prepare: "Preprocessing", compute: "Compute" };

const LANE = 9;
const THINNEST = 0.3; // In percent, so that the briefest part still shows.

/** One computation travels while another is computed, so they take turns in two lanes. */
export function Timeline({ computations, longest }: { computations: Computation[]; longest: number }) {
  const answered = computations.filter((one) => !one.error);
  const sum = (time: (one: Computation) => number) =>
    microseconds(answered.reduce((total, one) => total + time(one), 0));
  const summary = `transfer ${sum((one) => one.transfer_us)}, preprocessing ${sum((one) => one.prepare.length_us)}, compute ${sum((one) => one.compute.length_us)}`;
  const bar = (part: keyof typeof PARTS, span: Span, lane: number) => (
    <rect
      class={part}
      x={`${(100 * span.start_us) / longest}%`}
      width={`${Math.max((100 * span.length_us) / longest, part === "wait" ? 0 : THINNEST)}%`}
      y={lane * LANE + 1}
      height={LANE - 1}
    />
  );
  return (
    <svg class="timeline" height={2 * LANE + 1} role="img">
      <title>{summary}</title>
      {answered.map((one, place) => (
        <g key={one}>
          {bar("transfer", { start_us: one.sent_us, length_us: one.received_us - one.sent_us }, place % 2)}
          {(["wait", "prepare", "compute"] as const).map((part) => bar(part, one[part], place % 2))}
        </g>
      ))}
    </svg>
  );
}

export function Axis({ longest }: { longest: number }) {
  return (
    <div class="axis" aria-hidden="true">
      <span>0</span>
      <span>{microseconds(longest / 2)}</span>
      <span>{microseconds(longest)}</span>
    </div>
  );
}
