import { useState } from "preact/hooks";
import { call, useAction, usePoll } from "../api";
import { size } from "../format";
import type { Results as Listing } from "../types";
import { Alert, Empty, Scroller } from "../widgets";

const MOST_REPORTS = 4;

export function Results({ path, hasEnded }: { path: string; hasEnded: boolean }) {
  const fetching = useAction();
  const [fetched, setFetched] = useState<Listing>();
  // Listing a folder is work, so it is done seldom, and again whenever the state changes the period.
  const { answer: polled, problem } = usePoll<Listing>(`${path}/results`, hasEnded ? 15_000 : 5000);
  const answer = fetched ?? polled;
  const linkTo = (file: string) => `api/${path}/results/${file.split("/").map(encodeURIComponent).join("/")}`;
  const reports = answer?.files.filter((file) => file.is_fit_report).slice(0, MOST_REPORTS) ?? [];
  return (
    <>
      {reports.length > 0 && (
        <section class="card" aria-labelledby="fit">
          <h2 id="fit">Memory under --fit</h2>
          {reports.map((report) => (
            <figure key={report.path} class="report">
              <img src={linkTo(report.path)} alt="Memory over one training step, before and after the plan" />
              <figcaption class="note">{report.path}</figcaption>
            </figure>
          ))}
        </section>
      )}
      <section class="card" aria-labelledby="results">
        <h2 id="results">Results</h2>
        <Alert problem={problem ?? fetching.problem} />
        {answer?.folder && (
          <p class="note">
            {answer.in_place ? "The files that changed while it ran, in " : "In "}
            <code>{answer.folder}</code>
            {answer.partial && ". Not all are listed."}
          </p>
        )}
        {answer?.unfetched && (
          <button
            type="button"
            class="primary"
            aria-busy={fetching.isBusy}
            onClick={() => fetching.perform(() => call<Listing>("POST", `${path}/fetch`).then(setFetched))}
          >
            {fetching.isBusy ? "Fetching…" : "Fetch them from staging"}
          </button>
        )}
        {answer?.files.length === 0 && !answer.unfetched && !answer.folder?.includes("://") && (
          <Empty>
            {hasEnded
              ? "It wrote no files."
              : answer.in_place
                ? "None so far."
                : "The tasks' files come when the job ends."}
          </Empty>
        )}
        {answer && answer.files.length > 0 && (
          <Scroller label="Files" tall>
            <table>
              <tbody>
                {answer.files.map((file) => (
                  <tr key={file.path}>
                    <td class="wide">
                      {file.is_too_large ? (
                        `${file.path} (too large for the page; copy it from the folder)`
                      ) : (
                        <a href={linkTo(file.path)} download>
                          {file.path}
                        </a>
                      )}
                    </td>
                    <td class="number">{size(file.bytes)}</td>
                  </tr>
                ))}
              </tbody>
            </table>
          </Scroller>
        )}
      </section>
    </>
  );
}
