import type { Polled } from "../api";
import type { LabProps } from "../bench";
import { microseconds } from "../format";
import type { Lab, Preview } from "../types";
import { Alert, DeviceName, Empty } from "../widgets";

function Scores({ preview }: { preview: Preview }) {
  const areProbabilities = preview.scores.every(({ score }) => score >= 0 && score <= 1);
  const highest = areProbabilities ? 1 : Math.max(...preview.scores.map(({ score }) => Math.abs(score)));
  return (
    <div class="verdict">
      <output aria-label="Recognized as">{preview.label}</output>
      <ol class="scores" aria-label={areProbabilities ? "Probabilities" : "Scores"}>
        {preview.scores
          .toSorted((one, other) => one.label - other.label)
          .map(({ label, score }) => (
            <li key={label} class={label === preview.label ? "meter best" : "meter"}>
              <span>{label}</span>
              <span class="track">
                <span style={{ width: `${Math.max(0, (100 * score) / highest)}%` }} />
              </span>
              <span>{areProbabilities ? `${(100 * score).toFixed(1)}%` : score.toPrecision(3)}</span>
            </li>
          ))}
      </ol>
    </div>
  );
}

export function Recognition({
  lab,
  preview: { answer, problem },
  isReady,
}: {
  lab: Lab;
  preview: Polled<Preview>;
  isReady: boolean;
}) {
  return (
    <section class="card" aria-labelledby="recognition">
      <h2 id="recognition">The model's answer</h2>
      <Alert problem={problem} />
      {!answer && !problem && <Empty>{isReady ? "Recognizing…" : "Waiting for a device…"}</Empty>}
      {answer && (answer.label === null ? <pre>{answer.outputs}</pre> : <Scores preview={answer} />)}
      {answer && (
        <p class="note">
          On <DeviceName devices={lab.devices} name={answer.device} />, preprocessing added{" "}
          <strong>{microseconds(answer.prepare.length_us)}</strong> to the model's{" "}
          <strong>{microseconds(answer.compute.length_us)}</strong>.
        </p>
      )}
    </section>
  );
}

export function Steps({ lab, bench, preview }: LabProps & { preview: Preview | undefined }) {
  if (!preview?.pictures.length) return null;
  const threshold = bench.threshold ?? lab.threshold?.value ?? 0;
  // After `normalize` there is no white, and values lie within a few deviations.
  const [least, most] = lab.threshold?.white ? [0, lab.threshold.white] : [-3, 3];
  const lastBinarize = preview.pictures.findLast(({ step }) => step.startsWith("binarize"));
  return (
    <section class="card" aria-labelledby="steps">
      <div class="heading">
        <h2 id="steps">After each step, as TensorFlow computed it</h2>
        {lab.threshold && (
          <label class="inline">
            Binarization threshold
            <input
              type="range"
              min={least}
              max={most}
              step={(most - least) / 255}
              value={threshold}
              onInput={(event) => bench.setThreshold(event.currentTarget.valueAsNumber)}
            />
            <span class="reading" aria-hidden="true">
              {Number(threshold.toPrecision(3))}
            </span>
          </label>
        )}
      </div>
      <ol class="steps">
        {preview.pictures.map((picture, place) => {
          const name = picture === lastBinarize ? "binarize" : picture.step;
          return (
            <li key={place}>
              <img src={`data:image/png;base64,${picture.png}`} alt={`After ${name}`} />
              <code>{name}</code>
              <span class="note">{picture.shape.join(" × ")}</span>
            </li>
          );
        })}
      </ol>
      {lab.steps.length === 0 && (
        <p class="note">
          There are no steps. Give them with <code>--prepare</code>; {lab.expectation}.
        </p>
      )}
    </section>
  );
}
