import { microseconds, size } from "../format";
import type { Device } from "../types";
import { Badge, colourOf, DeviceName, Scroller } from "../widgets";

interface Props {
  devices: Device[];
  /** Without it, a policy shares the work. */
  countOf: ((device: Device) => string) | undefined;
  onCount: (device: Device, text: string) => void;
}

function Speed({ device, devices }: { device: Device; devices: Device[] }) {
  if (device.per_second === null) return <span class="note">{device.state === "up" ? "not measured" : "–"}</span>;
  const fastest = Math.max(...devices.map((other) => other.per_second ?? 0));
  return (
    <span class={`meter ${colourOf(devices, device.name)}`}>
      <span class="track">
        <span style={{ width: `${(100 * device.per_second) / fastest}%` }} />
      </span>
      {device.per_second.toLocaleString("en", { maximumSignificantDigits: 3 })} /s
    </span>
  );
}

export function DeviceTable({ devices, countOf, onCount }: Props) {
  return (
    <Scroller label="Devices">
      <table class="devices">
        <thead>
          <tr>
            <th>Device</th>
            <th>Computations</th>
            <th>Speed</th>
            <th class="number">Round trip</th>
            <th>Host</th>
            <th>Architecture</th>
            <th class="number">Cores</th>
            <th class="number">Memory</th>
          </tr>
        </thead>
        <tbody>
          {devices.map((device) => (
            <tr key={device.name}>
              <th scope="row">
                <DeviceName devices={devices} name={device.name} />{" "}
                {device.state !== "up" && <Badge state={device.state} />}
                {device.loss && <p class="failure">{device.loss}</p>}
              </th>
              <td>
                <input
                  class="count"
                  inputMode="numeric"
                  aria-label={`Computations for ${device.name}`}
                  disabled={!countOf}
                  value={countOf ? countOf(device) : "–"}
                  onInput={(event) => onCount(device, event.currentTarget.value)}
                />
              </td>
              <td data-label="Speed">
                <Speed device={device} devices={devices} />
              </td>
              <td data-label="Round trip" class="number">
                {device.round_trip_us === null ? "–" : microseconds(device.round_trip_us)}
              </td>
              <td data-label="Host">
                {device.host} <span class="note">{device.address}</span>
              </td>
              <td data-label="Architecture">
                {device.architecture ?? "–"} <span class="note">{device.gpu}</span>
              </td>
              <td data-label="Cores" class="number">
                {device.cores ?? "–"}
              </td>
              <td data-label="Memory" class="number">
                {device.memory_bytes === null ? "–" : size(device.memory_bytes)}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Scroller>
  );
}
