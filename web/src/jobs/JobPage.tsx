import { useMemo, useState } from "preact/hooks";
import { call, useAction, usePoll } from "../api";
import { duration, plain } from "../format";
import type { Job } from "../types";
import { Alert, Badge, Empty } from "../widgets";
import { commandOf, startOf } from "./Jobs";
import { Log } from "./Log";
import { Plots } from "./Plots";
import { Results } from "./Results";
import { Tasks } from "./Tasks";

function Stop({ job }: { job: Job }) {
  const [isAsking, setAsking] = useState(false);
  const stopping = useAction();
  const force = job.state === "stopping";
  const stop = () => {
    setAsking(false);
    stopping.perform(() => call("POST", `jobs/${job.id}/stop`, { force }));
  };
  const label = force ? "Kill the tasks" : "Stop";
  return (
    <div class="actions">
      <button
        type="button"
        class="danger"
        aria-busy={stopping.isBusy}
        onClick={isAsking ? stop : () => setAsking(true)}
      >
        {stopping.isBusy ? "Stopping…" : isAsking ? `Yes, ${label.toLowerCase()}` : label}
      </button>
      {isAsking && (
        <button type="button" onClick={() => setAsking(false)}>
          Cancel
        </button>
      )}
      <Alert problem={stopping.problem} />
    </div>
  );
}

function Phases({ phases }: Pick<Job, "phases">) {
  return (
    <ol class="phases" aria-label="Phases">
      {phases.map(({ phase, start_ms, end_ms }, place) => (
        <li key={place} class={phase} style={{ flexGrow: end_ms - start_ms }}>
          {phase} <span class="note">{duration(end_ms - start_ms)}</span>
        </li>
      ))}
    </ol>
  );
}

export function JobPage({ id }: { id: string }) {
  const path = `jobs/${encodeURIComponent(id)}`;
  const { answer: job, problem } = usePoll<Job>(path, 1000);
  const [task, setTask] = useState("");
  const tasks = useMemo(() => job && <Tasks tasks={job.tasks} chosen={task} onChoose={setTask} />, [job, task]);
  if (!job) return problem ? <Alert problem={problem} /> : <Empty>Loading…</Empty>;
  const hasEnded = typeof job.exit_code === "number";
  const facts = [
    `${job.gang} on ${job.on}`,
    `started ${startOf(job)}`,
    job.elapsed_ms !== undefined && duration(job.elapsed_ms),
    (job.attempt ?? 0) > 1 && `attempt ${job.attempt}`,
    hasEnded && `exit code ${job.exit_code}`,
  ];
  return (
    <>
      <div class="heading">
        <h1>
          Job <span class="id">{job.id}</span> <Badge state={job.state} />
        </h1>
        {!hasEnded && <Stop job={job} />}
      </div>
      <p class="lead">
        <code class="command">{commandOf(job)}</code>
        {facts.filter(Boolean).join(" · ")}
      </p>
      <Alert problem={problem} />
      <Alert problem={job.cause}>{job.cause?.excerpt && <pre>{plain(job.cause.excerpt)}</pre>}</Alert>
      {job.detail && <Empty>{job.detail}</Empty>}
      <Phases phases={job.phases} />
      <div class="columns">
        {tasks}
        <Plots path={path} task={task} since={job.submitted_ms} hasEnded={hasEnded} />
      </div>
      <Log path={path} task={task} names={job.tasks.map(({ name }) => name)} onChoose={setTask} />
      <Results path={path} hasEnded={hasEnded} />
    </>
  );
}
