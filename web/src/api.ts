import { useEffect, useRef, useState } from "preact/hooks";

/** What failed, and what to try. */
export class Problem extends Error {
  readonly hint: string | null;

  constructor(message: string, hint: string | null = null) {
    super(message);
    this.hint = hint;
  }
}

export function asProblem(fault: unknown): Problem {
  return fault instanceof Problem ? fault : new Problem(fault instanceof Error ? fault.message : String(fault));
}

/** The path is relative, so it keeps the token that the page's own has. */
export async function call<Answer>(method: string, path: string, body?: object): Promise<Answer> {
  const response = await fetch(`api/${path}`, { method, body: body ? JSON.stringify(body) : null }).catch(() => {
    throw new Problem("Muster does not answer", "If it has ended, start it again and open its new link.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Problem(answer.error, answer.hint);
  return answer;
}

// The first answer about a job comes before its cluster has been asked.
const SECOND_LOOK = 250;

export interface Polled<Answer> {
  answer?: Answer;
  problem?: Problem;
}

/**
 * Asks again `period` ms after each answer, or only once without one. The last good answer stays while another is
 * awaited. One request is under way at a time, so a path that changes quickly skips those in between.
 */
export function usePoll<Answer>(path: string, period?: number): Polled<Answer> {
  const [polled, setPolled] = useState<Polled<Answer>>({});
  const turn = useRef(Promise.resolve());
  useEffect(() => {
    let isWanted = true;
    let timer = 0;
    const ask = async () => {
      if (!isWanted) return;
      try {
        if (!document.hidden || !timer) setPolled({ answer: await call<Answer>("GET", path) });
      } catch (fault) {
        setPolled((old) => ({ ...old, problem: asProblem(fault) }));
      }
      if (period && isWanted) timer = setTimeout(enqueue, timer ? period : Math.min(period, SECOND_LOOK));
    };
    const enqueue = () => {
      turn.current = turn.current.then(ask);
    };
    enqueue();
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [path, period]);
  return polled;
}

// What ends sooner would only make a button flicker.
const NOTICEABLE = 200;

export interface Action {
  isBusy: boolean;
  problem: Problem | undefined;
  /** Does nothing while other work is under way. */
  perform: (work: () => Promise<unknown>) => Promise<void>;
}

/** The state of something that the user sets off. */
export function useAction(): Action {
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState<Problem>();
  const isWorking = useRef(false);
  const perform = async (work: () => Promise<unknown>) => {
    if (isWorking.current) return;
    isWorking.current = true;
    const timer = setTimeout(() => setBusy(true), NOTICEABLE);
    setProblem(await work().then(() => undefined, asProblem));
    clearTimeout(timer);
    setBusy(false);
    isWorking.current = false;
  };
  return { isBusy, problem, perform };
}
