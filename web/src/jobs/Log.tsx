import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { usePoll } from "../api";
import { countOf, plain } from "../format";
import type { LogWindow } from "../types";
import { Alert } from "../widgets";

const ROW_HEIGHT = 20; // As in jobs.css.
const ROWS = 22;
const SCROLLBAR = 16;
const TALLEST = 8e6; // Browsers lay out nothing much taller. Beyond it, a pixel of scrolling passes more of the log.

function Marked({ text, search }: { text: string; search: string }) {
  const start = search ? text.replace(/[A-Z]/g, (letter) => letter.toLowerCase()).indexOf(search.toLowerCase()) : -1;
  if (start < 0) return <>{text}</>;
  return (
    <>
      {text.slice(0, start)}
      <mark>{text.slice(start, start + search.length)}</mark>
      {text.slice(start + search.length)}
    </>
  );
}

interface Props {
  path: string;
  task: string;
  names: string[];
  onChoose: (name: string) => void;
}

/** Only the lines in view are fetched and drawn, so the log's length costs nothing here. */
export function Log({ path, task, names, onChoose }: Props) {
  const [search, setSearch] = useState("");
  const [first, setFirst] = useState<number>(); // Without it, the end is followed.
  const query = new URLSearchParams({ task, search, first: `${first ?? ""}`, count: `${ROWS}` });
  const { answer: log, problem } = usePoll<LogWindow>(`${path}/log?${query}`, 500);
  const box = useRef<HTMLElement>(null);
  const hiddenRows = Math.max((log?.total ?? 0) - ROWS, 0);
  const travel = Math.min(hiddenRows * ROW_HEIGHT, TALLEST);
  useLayoutEffect(() => setFirst(undefined), [task, search]);
  useLayoutEffect(() => {
    if (first === undefined) box.current?.scrollTo({ top: travel + ROW_HEIGHT });
  }, [first, travel]);
  // A change of layout can scroll it too, which must not end the following.
  const isHandled = useRef(false);
  const handle = () => {
    isHandled.current = true;
  };
  const onScroll = () => {
    if (!isHandled.current) return box.current?.scrollTo({ top: travel + ROW_HEIGHT });
    const top = box.current?.scrollTop ?? 0;
    setFirst(top >= travel - 1 ? undefined : Math.round((top / travel) * hiddenRows));
  };
  // A browser is slow to lay out hundreds of options, so they wait until the list is used.
  const [isChoosing, setChoosing] = useState(false);
  const options = (isChoosing ? names : [task].filter(Boolean)).map((name) => <option key={name}>{name}</option>);

  return (
    <section class="card" aria-labelledby="log">
      <div class="heading">
        <h2 id="log">Log</h2>
        <div class="actions">
          <span class="note tally">
            {log && countOf(log.total, search ? "matching line" : "line")}
            {log?.loading && " so far…"}
          </span>
          <select
            aria-label="Task"
            onPointerEnter={() => setChoosing(true)}
            onFocus={() => setChoosing(true)}
            value={task}
            onChange={(event) => onChoose(event.currentTarget.value)}
          >
            <option value="">All tasks</option>
            {options}
          </select>
          <input
            type="search"
            aria-label="Search the log"
            placeholder="Search"
            value={search}
            onInput={(event) => setSearch(event.currentTarget.value)}
          />
          <button type="button" disabled={first === undefined} onClick={() => setFirst(undefined)}>
            {first === undefined ? "Following" : "Follow"}
          </button>
        </div>
      </div>
      <Alert problem={problem ?? (log?.fault ? { message: log.fault } : null)} />
      {log?.truncated && (
        <Alert
          problem={{
            message: "the page shows only the first 20 million lines",
            hint: "`muster logs` prints them all.",
          }}
        />
      )}
      <section
        ref={box}
        class="log"
        aria-label="Lines of the log"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: otherwise some browsers' keys cannot scroll it.
        tabIndex={0}
        onScroll={onScroll}
        onFocus={handle}
        onPointerEnter={handle}
        onWheel={handle}
      >
        <div
          class="lines"
          style={{ height: `${Math.max(Math.min(log?.total ?? 0, ROWS), 3) * ROW_HEIGHT + SCROLLBAR}px` }}
        >
          {log?.lines.map((line) => (
            <div key={line.number} class={`line ${line.kind}`}>
              <span class="place">{line.number}</span>
              {!task && <span class="task">{line.task ?? "muster"}</span>}
              <span class="text">
                <Marked text={plain(line.text)} search={search} />
              </span>
            </div>
          ))}
          {log?.total === 0 && (
            <div class="line place">
              {log.loading ? "Loading…" : search ? "No line matches." : "Nothing has been written."}
            </div>
          )}
        </div>
        <div style={{ height: `${travel}px` }} />
      </section>
    </section>
  );
}
