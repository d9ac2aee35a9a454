import { useEffect, useState } from "preact/hooks";
import { call } from "./api";
import { type Picture, samplePicture } from "./input/picture";
import type { Experiment, Lab, Run } from "./types";

const KEPT_RUNS = 12; // As the server does.

/** What the views of the lab share: the input, and the runs so far. */
export interface Bench {
  picture: Picture;
  setPicture: (picture: Picture) => void;
  threshold: number | undefined;
  setThreshold: (threshold: number) => void;
  /** The newest first. */
  runs: Run[];
  run: (experiment: Experiment) => Promise<Run>;
  forget: (run: Run) => Promise<void>;
}

export interface LabProps {
  lab: Lab;
  bench: Bench;
}

export function inputOf(picture: Picture, threshold: number | undefined) {
  return { input: { b64: picture.b64 }, threshold };
}

export function useBench(hasLab: boolean): Bench {
  const [picture, setPicture] = useState(samplePicture);
  const [threshold, setThreshold] = useState<number>();
  const [runs, setRuns] = useState<Run[]>([]);
  useEffect(() => {
    // If Muster does not answer, the page says so already.
    if (hasLab) call<Run[]>("GET", "lab/runs").then((kept) => setRuns(kept.reverse()), console.warn);
  }, [hasLab]);
  const run = async (experiment: Experiment) => {
    const done = await call<Run>("POST", "lab/runs", { ...experiment, ...inputOf(picture, threshold) });
    setRuns((old) => [done, ...old].slice(0, KEPT_RUNS));
    return done;
  };
  const forget = async (unwanted: Run) => {
    setRuns((old) => old.filter((other) => other !== unwanted));
    await call("DELETE", `lab/runs/${unwanted.id}`).catch(console.warn);
  };
  return { picture, setPicture, threshold, setThreshold, runs, run, forget };
}
