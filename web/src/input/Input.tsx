import { useEffect, useRef, useState } from "preact/hooks";
import { asProblem, call, type Polled, useAction } from "../api";
import { inputOf, type LabProps } from "../bench";
import type { Preview } from "../types";
import { Alert, Choice } from "../widgets";
import { BrowserCamera } from "./BrowserCamera";
import { DeviceCamera } from "./DeviceCamera";
import { Pad } from "./Pad";
import { type Picture, readPicture, urlOf } from "./picture";
import { Recognition, Steps } from "./Recognition";

/** Makes a picture the input, and settles once it has been recognized or passed over for a newer one. */
export type Take = (picture: Picture) => Promise<void>;

/** One request is under way at a time, and of those that come meanwhile only the last is sent. */
function usePreview(): [Polled<Preview>, (input: object) => Promise<void>] {
  const [state, setState] = useState<Polled<Preview>>({});
  const latest = useRef<object | null>(null);
  const turn = useRef(Promise.resolve());
  const recognize = (input: object) => {
    latest.current = input;
    turn.current = turn.current.then(async () => {
      if (latest.current !== input) return;
      try {
        setState({ answer: await call<Preview>("POST", "lab/preview", input) });
      } catch (fault) {
        setState({ problem: asProblem(fault) });
      }
    });
    return turn.current;
  };
  return [state, recognize];
}

function FileSource({ picture, take }: { picture: Picture; take: Take }) {
  const reading = useAction();
  const read = (file: File | undefined) => file && reading.perform(async () => void take(await readPicture(file)));
  return (
    <>
      <img class="viewport" src={urlOf(picture)} alt={picture.source} />
      <input
        type="file"
        accept="image/*"
        aria-label="Image file"
        onChange={(event) => read(event.currentTarget.files?.[0])}
      />
      <Alert problem={reading.problem} />
    </>
  );
}

export function Input({ lab, bench }: LabProps) {
  const [source, setSource] = useState<"pad" | "camera" | "device" | "file">("pad");
  const [preview, recognize] = usePreview();
  const isReady = lab.devices.some((device) => device.state === "up");
  const threshold = useRef(bench.threshold);
  threshold.current = bench.threshold;
  const take: Take = (picture) => {
    bench.setPicture(picture);
    return recognize(inputOf(picture, threshold.current));
  };
  useEffect(() => {
    if (isReady) take(bench.picture);
  }, [isReady, bench.threshold]);

  return (
    <>
      <h1>Input</h1>
      <p class="lead">The picture that you choose here is the one that each computation of a run gets.</p>
      <div class="columns">
        <section class="card source" aria-label="Source">
          <Choice
            legend="Take it from"
            value={source}
            onChange={setSource}
            options={[
              ["pad", "Drawing"],
              ["camera", "My camera"],
              ["device", "A device"],
              ["file", "File"],
            ]}
          />
          {source === "pad" && <Pad picture={bench.picture} take={take} />}
          {source === "camera" && <BrowserCamera take={take} />}
          {source === "device" && <DeviceCamera devices={lab.devices} picture={bench.picture} take={take} />}
          {source === "file" && <FileSource picture={bench.picture} take={take} />}
        </section>
        <Recognition lab={lab} preview={preview} isReady={isReady} />
      </div>
      <Steps lab={lab} bench={bench} preview={preview.answer} />
    </>
  );
}
