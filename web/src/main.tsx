import { render } from "preact";
import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import { usePoll } from "./api";
import { useBench } from "./bench";
import { Graph } from "./graph/Graph";
import { Input } from "./input/Input";
import { JobPage } from "./jobs/JobPage";
import { Jobs } from "./jobs/Jobs";
import { Schedule } from "./schedule/Schedule";
import type { Lab } from "./types";
import { Alert, Empty } from "./widgets";

const VIEWS = { schedule: "Schedule", input: "Input", graph: "Graph", jobs: "Jobs" };

/** The view and its subject, from a link such as #jobs/k3v9qd. */
function useRoute(): string[] {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  return hash.slice(1).split("/");
}

function App() {
  const [asked = "", subject] = useRoute();
  const { answer, problem } = usePoll<Lab | { model: null }>("lab", 1000);
  const lab = answer?.model ? answer : undefined;
  const bench = useBench(lab !== undefined);
  const [crash] = useErrorBoundary();
  const view = Object.hasOwn(VIEWS, asked) ? asked : lab || !answer ? "schedule" : "jobs";
  if (crash) return <Alert problem={{ message: `The page has a fault: ${crash}`, hint: "Reload it." }} />;
  return (
    <>
      <header class="top">
        <span class="brand">Muster</span>
        <nav aria-label="Views">
          {Object.entries(VIEWS).map(([name, title]) => (
            <a key={name} href={`#${name}`} aria-current={name === view ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        {lab && (
          <span class="model" title={lab.model}>
            {lab.model.match(/[^/]+(?=\/*$)/)?.[0]}
          </span>
        )}
      </header>
      <main>
        {view === "jobs" && (subject ? <JobPage key={subject} id={subject} /> : <Jobs />)}
        {view !== "jobs" && <Alert problem={problem} />}
        {view !== "jobs" && !answer && !problem && <Empty>Loading…</Empty>}
        {view !== "jobs" && answer && !lab && (
          <Empty>
            This view needs a model. Start the page with <code>muster web MODEL</code>, and with <code>--on</code> and{" "}
            <code>--hosts</code> for a cluster's devices.
          </Empty>
        )}
        {/* It stays, so that what was typed is still there after a look at another view. */}
        {lab && (
          <div hidden={view !== "schedule"}>
            <Schedule lab={lab} bench={bench} isShown={view === "schedule"} />
          </div>
        )}
        {lab && view === "input" && <Input lab={lab} bench={bench} />}
        {lab && view === "graph" && <Graph lab={lab} bench={bench} chosen={Number(subject)} />}
      </main>
    </>
  );
}

render(<App />, document.body);
