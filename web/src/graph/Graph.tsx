import { useState } from "preact/hooks";
import { useAction, usePoll } from "../api";
import type { LabProps } from "../bench";
import { microseconds } from "../format";
import { titleOf } from "../schedule/Runs";
import type { RanNode, Run } from "../types";
import { Alert, DeviceName, Empty } from "../widgets";
import { Diagram } from "./Diagram";

const MOST_SUGGESTIONS = 500;

function RanGraph({ lab, bench, run }: LabProps & { run: Run }) {
  const { answer, problem } = usePoll<{ nodes: RanNode[] }>(`lab/runs/${run.id}/graph`);
  const [pattern, setPattern] = useState("");
  const [chosen, setChosen] = useState<string>();
  const running = useAction();
  const up = lab.devices.filter((device) => device.state === "up");
  const targets = up.flatMap(({ name, gpu }) => (gpu ? [`${name}/cpu:0`, `${name}/gpu:0`] : [name]));
  const target = chosen ?? targets.at(-1);
  const movable = new Set(answer?.nodes.filter((node) => node.movable).map((node) => node.name));
  const matches = ({ name }: RanNode) =>
    pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
  const matched = answer?.nodes.filter(matches) ?? [];
  const stays = matched.length > 0 && !matched.some((node) => node.movable);

  const runAgain = (place: string[]) => {
    const counts = Object.fromEntries(
      up.map(({ name }) => [name, run.computations.filter((one) => one.device === name).length]),
    );
    running.perform(async () => {
      location.hash = `graph/${(await bench.run({ replication: "in-graph", counts, place })).id}`;
    });
  };
  const move = (event: Event) => {
    event.preventDefault();
    if (!stays) runAgain([...run.place.filter((old) => !old.startsWith(`${pattern}=`)), `${pattern}=${target}`]);
  };

  return (
    <div class="columns graph">
      <div class="card">
        <Alert problem={problem} />
        {!answer && !problem && <Empty>Loading the graph…</Empty>}
        {answer?.nodes.length === 0 && <Empty>TensorFlow reported no graph for this run.</Empty>}
        {answer && answer.nodes.length > 0 && (
          <Diagram
            nodes={answer.nodes}
            devices={lab.devices}
            selected={pattern}
            onSelect={(part) => setPattern(part.pattern)}
          />
        )}
      </div>
      <form class="card side" onSubmit={move}>
        <h2>Move a node</h2>
        <label>
          Node, or a pattern of names
          <input
            required
            list="movable"
            placeholder="Choose one in the graph"
            value={pattern}
            onInput={(event) => setPattern(event.currentTarget.value)}
          />
        </label>
        <datalist id="movable">
          {[...movable].slice(0, MOST_SUGGESTIONS).map((name) => (
            <option key={name} value={name} />
          ))}
        </datalist>
        <label>
          To device
          <select value={target} onChange={(event) => setChosen(event.currentTarget.value)}>
            {targets.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
        <button type="submit" class="primary" disabled={stays} aria-busy={running.isBusy}>
          {running.isBusy ? "Running…" : "Move and run again"}
        </button>
        <p class="note">
          {stays
            ? "This one stays: it is an input, a variable, or of TensorFlow's own making."
            : "It moves in every copy. That takes one graph across the devices, so the run is in-graph."}
        </p>
        <Alert problem={running.problem} />
        <ul class="moves">
          {run.place.map((placement) => (
            <li key={placement}>
              <code>{placement.replace("=", " → ")}</code>
              <button
                type="button"
                class="quiet"
                aria-label={`Undo ${placement}`}
                onClick={() => runAgain(run.place.filter((other) => other !== placement))}
              >
                Undo
              </button>
            </li>
          ))}
        </ul>
        <h2>Devices</h2>
        <p class="devices-key">
          {lab.devices.map(({ name }) => (
            <DeviceName key={name} devices={lab.devices} name={name} />
          ))}
        </p>
        <p class="note">A dashed arrow is a tensor that travels between devices.</p>
      </form>
    </div>
  );
}

/** `chosen` is a run's id. The default is the latest. */
export function Graph({ lab, bench, chosen }: LabProps & { chosen: number }) {
  const run = bench.runs.find(({ id }) => id === chosen) ?? bench.runs[0];
  return (
    <>
      <div class="heading">
        <h1>Graph</h1>
        {run && (
          <select
            aria-label="Run"
            value={run.id}
            onChange={(event) => location.assign(`#graph/${event.currentTarget.value}`)}
          >
            {bench.runs.map((other) => (
              <option key={other.id} value={other.id}>
                {titleOf(other)}, {microseconds(other.total_us)}
              </option>
            ))}
          </select>
        )}
      </div>
      <p class="lead">The operations that TensorFlow ran after optimizing them, each in the colour of its device.</p>
      {run ? (
        <RanGraph lab={lab} bench={bench} run={run} />
      ) : (
        <Empty>
          Nothing has run yet. <a href="#schedule">Start a run</a>, and its graph will be here.
        </Empty>
      )}
    </>
  );
}
