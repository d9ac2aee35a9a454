import { useState } from "preact/hooks";
import { plain, size } from "../format";
import type { Task } from "../types";
import { Badge, Empty, Scroller } from "../widgets";

// Only the rows near those in view are drawn, so thousands of tasks cost no more than a few.
const ROW_HEIGHT = 40; // As in jobs.css.
const STEP = 10;

interface Props {
  tasks: Task[];
  chosen: string;
  onChoose: (name: string) => void;
}

export function Tasks({ tasks, chosen, onChoose }: Props) {
  const [top, setTop] = useState(0);
  const first = Math.floor(top / ROW_HEIGHT / STEP) * STEP;
  const shown = tasks.slice(first, first + 3 * STEP);
  const gap = (rows: number) => rows > 0 && <tr style={{ height: `${rows * ROW_HEIGHT}px` }} />;
  const hasGpus = tasks.some((task) => task.gpus.length > 0);
  const states = [...Map.groupBy(tasks, (task) => task.state)].map(([state, { length }]) => `${length} ${state}`);
  return (
    <section class="card" aria-labelledby="tasks">
      <div class="heading">
        <h2 id="tasks">Tasks</h2>
        <span class="note">{states.join(", ")}</span>
      </div>
      {tasks.length === 0 ? (
        <Empty>The cluster has reported no tasks.</Empty>
      ) : (
        <Scroller label="Table of tasks" tall onScroll={setTop}>
          <table class="tasks">
            <thead>
              <tr>
                <th>Task</th>
                <th>Host</th>
                <th>State</th>
                <th class="number">CPU</th>
                <th class="number">Memory</th>
                {hasGpus && <th>GPU</th>}
              </tr>
            </thead>
            <tbody>
              {gap(first)}
              {shown.map(({ name, host, state, exit_code, cpu_percent, memory_bytes, progress, gpus }) => (
                <tr key={name}>
                  <th scope="row">
                    <button
                      type="button"
                      class="quiet"
                      aria-pressed={name === chosen}
                      onClick={() => onChoose(name === chosen ? "" : name)}
                    >
                      {name}
                    </button>
                  </th>
                  <td>{host ?? "–"}</td>
                  <td>
                    <Badge state={exit_code ? "failed" : state}>{exit_code ? `exited with ${exit_code}` : state}</Badge>
                    {progress && <code class="progress">{plain(progress)}</code>}
                  </td>
                  <td class="number">{cpu_percent === null ? "–" : `${cpu_percent}%`}</td>
                  <td class="number">{memory_bytes === null ? "–" : size(memory_bytes)}</td>
                  {hasGpus && <td>{gpus.map((gpu) => gpu.name).join(", ")}</td>}
                </tr>
              ))}
              {gap(tasks.length - first - shown.length)}
            </tbody>
          </table>
        </Scroller>
      )}
    </section>
  );
}
