import { useEffect, useState } from "preact/hooks";
import { call, useAction } from "../api";
import { inputOf, type LabProps } from "../bench";
import { urlOf } from "../input/picture";
import type { Device, Policy, Replication } from "../types";
import { Alert, Choice } from "../widgets";
import { DeviceTable } from "./DeviceTable";
import { Runs } from "./Runs";

type Sharing = "counts" | Policy;

const EXPLANATIONS: Record<Sharing | Replication, string> = {
  counts: "Each device gets the number that you type in its row.",
  fastest: "Each device gets more as it shows its speed, so that all finish together.",
  "round-robin": "One each, in turn, so the slowest device sets the pace.",
  nearest: "All go to the device with the shortest round trip.",
  "between-graph": "Each device has a graph and a session of its own, and needs no other.",
  "in-graph":
    "One session drives one graph, which has a copy of the model on each device. This starts TensorFlow's servers, which anyone on the devices' network can use.",
};

function typed(text: string): number | string {
  return Number.isSafeInteger(Number(text)) ? Number(text) : text;
}

export function Schedule({ lab, bench, isShown }: LabProps & { isShown: boolean }) {
  const [counts, setCounts] = useState<Record<string, string>>({});
  const [sharing, setSharing] = useState<Sharing>("counts");
  const [total, setTotal] = useState("15");
  const [replication, setReplication] = useState<Replication>("between-graph");
  const running = useAction();
  const measuring = useAction();
  const countOf = (device: Device) => counts[device.name] ?? (device.state === "up" ? "1" : "0");
  const measure = () => measuring.perform(() => call("POST", "lab/measure", inputOf(bench.picture, bench.threshold)));
  const unmeasured = lab.devices.filter((device) => device.state === "up" && device.per_second === null).length;
  useEffect(() => {
    if (isShown && unmeasured > 0) measure();
  }, [isShown, unmeasured]);

  const submit = (event: Event) => {
    event.preventDefault();
    const shares =
      sharing === "counts"
        ? { counts: Object.fromEntries(lab.devices.map((device) => [device.name, typed(countOf(device))])) }
        : { policy: sharing, total: typed(total) };
    running.perform(() => bench.run({ replication, ...shares }));
  };

  return (
    <>
      <h1>Schedule</h1>
      <p class="lead">A computation sends the picture to a device, which prepares it, runs the model and answers.</p>
      <form class="card" noValidate onSubmit={submit}>
        <DeviceTable
          devices={lab.devices}
          countOf={sharing === "counts" ? countOf : undefined}
          onCount={(device, text) => setCounts((old) => ({ ...old, [device.name]: text }))}
        />
        <div class="controls">
          <div>
            <Choice
              legend="Share the work"
              value={sharing}
              onChange={setSharing}
              options={[
                ["counts", "As typed"],
                ["fastest", "Fastest"],
                ["round-robin", "Round-robin"],
                ["nearest", "Nearest"],
              ]}
            />
            <p class="note">{EXPLANATIONS[sharing]}</p>
            {sharing !== "counts" && (
              <label class="inline">
                Total
                <input
                  class="count"
                  inputMode="numeric"
                  value={total}
                  onInput={(event) => setTotal(event.currentTarget.value)}
                />
              </label>
            )}
          </div>
          <div>
            <Choice
              legend="Replication"
              value={replication}
              onChange={setReplication}
              options={[
                ["between-graph", "Between-graph"],
                ["in-graph", "In-graph"],
              ]}
            />
            <p class="note">{EXPLANATIONS[replication]}</p>
          </div>
          <a class="thumbnail" href="#input">
            <img src={urlOf(bench.picture)} alt={bench.picture.source} />
            Change the picture
          </a>
        </div>
        <div class="actions">
          <button type="submit" class="primary" aria-busy={running.isBusy}>
            {running.isBusy ? "Running…" : "Run"}
          </button>
          <button type="button" aria-busy={measuring.isBusy} onClick={measure}>
            {measuring.isBusy ? "Measuring…" : "Measure speeds again"}
          </button>
        </div>
        <Alert problem={running.problem ?? measuring.problem} />
      </form>
      <Runs lab={lab} bench={bench} />
    </>
  );
}
