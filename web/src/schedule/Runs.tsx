import { useMemo } from "preact/hooks";
import type { LabProps } from "../bench";
import { countOf, microseconds } from "../format";
import type { Computation, Device, Run } from "../types";
import { Alert, DeviceName, Empty } from "../widgets";
import { Axis, PARTS, Timeline } from "./Timeline";

const MOST_SINGLE_ANSWERS = 12;

export function titleOf(run: Run): string {
  return `Run ${run.id}: ${run.replication}, ${run.policy ?? "as typed"}`;
}

function Answers({ computations }: { computations: Computation[] }) {
  const textOf = (one: Computation) => (one.error ? "failed" : String(one.label ?? one.outputs));
  const areMany = computations.length > MOST_SINGLE_ANSWERS || computations.some((one) => one.outputs);
  const groups = areMany ? [...Map.groupBy(computations, textOf).values()] : computations.map((one) => [one]);
  return (
    <ul class="answers">
      {groups.map(
        ([one, ...others]) =>
          one && (
            <li
              key={one}
              class={one.error ? "failed" : ""}
              title={one.error ?? (one.score === null ? "" : `score ${one.score.toFixed(3)}`)}
            >
              {textOf(one)}
              {others.length > 0 && <span class="note"> × {others.length + 1}</span>}
            </li>
          ),
      )}
    </ul>
  );
}

interface CardProps {
  run: Run;
  devices: Device[];
  longest: number;
  onForget: () => void;
}

function RunCard({ run, devices, longest, onForget }: CardProps) {
  const shares = Map.groupBy(run.computations, (one) => one.device);
  const names = [...devices.map((device) => device.name), null].filter((name) => shares.has(name));
  const errors = run.computations.flatMap((one) => one.error ?? []);
  const answered = run.computations.length - errors.length;
  const trouble = run.losses.length > 0 ? run.losses : [...new Set(errors)];
  return (
    <article class="card run" aria-label={`Run ${run.id}`}>
      <header>
        <div>
          <h3>{titleOf(run)}</h3>
          <p class="note">
            {errors.length > 0 && `${answered} of `}
            {countOf(run.computations.length, "answer")}
            {run.setup_us > 5000 && `, after ${microseconds(run.setup_us)} of setting up`}
          </p>
        </div>
        <strong class="total">{microseconds(run.total_us)}</strong>
      </header>
      {run.place.length > 0 && <p class="note">Moved: {run.place.join(", ")}</p>}
      {trouble.length > 0 && (
        <Alert
          problem={{
            message: trouble.join("; "),
            hint: errors.length > 0 ? null : "Every computation was still answered.",
          }}
        />
      )}
      {names.map((name) => {
        const computations = shares.get(name) ?? [];
        return (
          <div key={name} class="share" data-device={name}>
            <div class="who">
              <DeviceName devices={devices} name={name} />
              <span class="note address">{computations[0]?.address}</span>
              <Answers computations={computations} />
            </div>
            <Timeline computations={computations} longest={longest} />
          </div>
        );
      })}
      <Axis longest={longest} />
      <footer>
        <a href={`#graph/${run.id}`}>See its graph</a>
        <button type="button" class="quiet" aria-label={`Remove run ${run.id}`} onClick={onForget}>
          Remove
        </button>
      </footer>
    </article>
  );
}

/** The devices' figures change every second, and a run may have thousands of bars that do not. */
function SteadyCard(props: CardProps) {
  return useMemo(() => <RunCard {...props} />, [props.run, props.longest]);
}

function roundedUp(time: number): number {
  const unit = 10 ** Math.floor(Math.log10(time));
  return unit * ([1, 1.5, 2, 3, 4, 6, 8].find((step) => step * unit >= time) ?? 10);
}

export function Runs({ lab, bench: { runs, forget } }: LabProps) {
  const longest = roundedUp(Math.max(1, ...runs.map((run) => run.total_us)));
  const cards = runs.map((run) => (
    <SteadyCard key={run.id} run={run} devices={lab.devices} longest={longest} onForget={() => forget(run)} />
  ));
  return (
    <section aria-labelledby="runs">
      <div class="heading">
        <h2 id="runs">Runs</h2>
        <ul class="legend">
          {Object.entries(PARTS).map(([part, name]) => (
            <li key={part} class={part}>
              {name}
            </li>
          ))}
        </ul>
      </div>
      <p class="unseen" role="status">
        {runs[0] && `${titleOf(runs[0])} took ${microseconds(runs[0].total_us)}`}
      </p>
      {runs.length === 0 ? (
        <Empty>No runs yet. Each one stays here, on the same time scale as the others.</Empty>
      ) : (
        <div class="runs">{cards}</div>
      )}
    </section>
  );
}
