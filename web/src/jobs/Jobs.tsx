import { usePoll } from "../api";
import { countOf, duration } from "../format";
import type { JobList, JobSummary } from "../types";
import { Alert, Badge, Empty, Scroller } from "../widgets";

export function commandOf({ command }: JobSummary): string {
  return command[1] === "model-worker" ? "Muster's model workers" : command.join(" ");
}

export function startOf(job: JobSummary): string {
  return new Date(job.submitted_ms).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function Jobs() {
  const { answer, problem } = usePoll<JobList>("jobs", 1000);
  return (
    <>
      <h1>Jobs</h1>
      <p class="lead">Yours, on every cluster, the newest first.</p>
      <Alert problem={problem} />
      {answer?.faults.map((message) => (
        <Alert key={message} problem={{ message }} />
      ))}
      {!answer && !problem && <Empty>Loading…</Empty>}
      {answer?.jobs.length === 0 && (
        <Empty>
          There are no jobs yet. Start one with <code>muster run SCRIPT.py</code>.
        </Empty>
      )}
      {answer && answer.jobs.length > 0 && (
        <div class="card">
          <Scroller label="Jobs">
            <table>
              <thead>
                <tr>
                  <th>Job</th>
                  <th>State</th>
                  <th>Command</th>
                  <th>On</th>
                  <th>Gang</th>
                  <th>Started</th>
                  <th class="number">Time</th>
                </tr>
              </thead>
              <tbody>
                {answer.jobs.map((job) => (
                  <tr key={job.id}>
                    <th scope="row">
                      <a class="id" href={`#jobs/${job.id}`}>
                        {job.id}
                      </a>
                    </th>
                    <td>
                      <Badge state={job.state} />
                    </td>
                    <td class="wide">
                      <code>{commandOf(job)}</code>
                      <span class="note">{job.cause?.message ?? job.detail}</span>
                    </td>
                    <td>{job.on}</td>
                    <td>{job.gang}</td>
                    <td>{startOf(job)}</td>
                    <td class="number">{job.elapsed_ms === undefined ? "–" : duration(job.elapsed_ms)}</td>
                  </tr>
                ))}
              </tbody>
            </table>
          </Scroller>
          {answer.older > 0 && (
            <p class="note">
              And {countOf(answer.older, "older job")}, which <code>muster ps --all</code> lists.
            </p>
          )}
        </div>
      )}
    </>
  );
}
