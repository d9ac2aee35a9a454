import { useEffect, useState } from "preact/hooks";
import { call, useAction } from "../api";
import type { Device } from "../types";
import { Alert, Empty } from "../widgets";
import type { Take } from "./Input";
import { type Picture, urlOf } from "./picture";
import { Shutter } from "./Shutter";

export function DeviceCamera({ devices, picture, take }: { devices: Device[]; picture: Picture; take: Take }) {
  const holders = devices.filter((device) => device.has_camera);
  const [chosen, setChosen] = useState<string>();
  const [isLive, setLive] = useState(false);
  const shooting = useAction();
  const device = chosen ?? holders[0]?.name;
  const capture = async () => {
    const { b64 } = await call<{ b64: string }>("POST", "lab/capture", { device });
    await take({ b64, source: `the picture from ${device}` });
  };
  const shoot = () => shooting.perform(capture);
  // The next frame is taken only once the last is done, so none can wait.
  useEffect(() => {
    let isWanted = isLive;
    const film = async () => {
      while (isWanted) await capture();
    };
    film().catch((fault) => {
      setLive(false);
      shooting.perform(() => Promise.reject(fault));
    });
    return () => {
      isWanted = false;
    };
  }, [isLive, device]);

  if (!device) {
    return (
      <Empty>
        No device has a camera. Start Muster with <code>--camera worker-0=/dev/video0</code>, or with a command that
        prints a picture: <code>--camera 'worker-0=rpicam-still -n -t 1 -o -'</code>
      </Empty>
    );
  }
  return (
    <>
      <img class="viewport" src={urlOf(picture)} alt={picture.source} />
      <label class="inline">
        Camera of
        <select value={device} onChange={(event) => setChosen(event.currentTarget.value)}>
          {holders.map(({ name, host }) => (
            <option key={name} value={name}>
              {name} on {host}
            </option>
          ))}
        </select>
      </label>
      <Shutter isReady isLive={isLive} onLive={setLive} onShoot={shoot} status={shooting.isBusy ? "Taking it…" : ""} />
      <Alert problem={shooting.problem} />
    </>
  );
}
