import { useEffect, useState } from "preact/hooks";
import { plain, size } from "../format";
import type { Task } from "../types";
import { Badge, Empty, Scroller } from "../widgets";

const ROWS_PER_FRAME = 100;

interface Props {
  tasks: Task[];
  chosen: string;
  onChoose: (name: string) => void;
}

export function Tasks({ tasks, chosen, onChoose }: Props) {
  // Hundreds of new rows at once would hold up a frame.
  const [shown, setShown] = useState(ROWS_PER_FRAME);
  useEffect(() => {
    if (shown < tasks.length) setShown(shown + ROWS_PER_FRAME);
  }, [shown, tasks.length]);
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
        <Scroller label="Table of tasks" tall>
          <table>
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
              {tasks
                .slice(0, shown)
                .map(({ name, host, state, exit_code, cpu_percent, memory_bytes, progress, gpus }) => (
                  <tr key={name}>
                    <th scope="row">
                      {/* The log's list chooses a task too, so the Tab key need not pass hundreds of these. */}
                      <button
                        type="button"
                        class="quiet"
                        tabIndex={-1}
                        aria-pressed={name === chosen}
                        onClick={() => onChoose(name === chosen ? "" : name)}
                      >
                        {name}
                      </button>
                    </th>
                    <td>{host ?? "–"}</td>
                    <td>
                      <Badge state={exit_code ? "failed" : state}>
                        {exit_code ? `exited with ${exit_code}` : state}
                      </Badge>
                      {progress && <code class="progress">{plain(progress)}</code>}
                    </td>
                    <td class="number">{cpu_percent === null ? "–" : `${cpu_percent}%`}</td>
                    <td class="number">{memory_bytes === null ? "–" : size(memory_bytes)}</td>
                    {hasGpus && <td>{gpus.map((gpu) => gpu.name).join(", ")}</td>}
                  </tr>
                ))}
            </tbody>
          </table>
        </Scroller>
      )}
    </section>
  );
}
