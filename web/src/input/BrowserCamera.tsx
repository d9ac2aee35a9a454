import { useEffect, useRef, useState } from "preact/hooks";
import { asProblem, Problem } from "../api";
import { Alert } from "../widgets";
import type { Take } from "./Input";
import { copyOf, HEIGHT, WIDTH } from "./picture";
import { Shutter } from "./Shutter";

const REFUSALS: Record<string, [string, string]> = {
  NotAllowedError: [
    "the camera was refused",
    "Allow it in the browser's settings for this page, or draw or choose a file.",
  ],
  NotFoundError: ["this machine has no camera", "Use a device's camera, or draw or choose a file."],
  NotReadableError: ["the camera is in use", "Close the program that has it."],
};

function explain(fault: unknown): Problem {
  const known = fault instanceof DOMException && REFUSALS[fault.name];
  return known ? new Problem(...known) : new Problem(`the camera did not start: ${asProblem(fault).message}`);
}

export function BrowserCamera({ take }: { take: Take }) {
  const video = useRef<HTMLVideoElement>(null);
  const [isPlaying, setPlaying] = useState(false);
  const [problem, setProblem] = useState<Problem>();
  const [isLive, setLive] = useState(false);
  const [frames, setFrames] = useState({ recognized: 0, dropped: 0 });
  const shoot = async () => {
    const shown = video.current;
    if (shown?.videoWidth) await take(copyOf(shown, shown.videoWidth, shown.videoHeight, "your camera's picture"));
  };

  useEffect(() => {
    const open = async () =>
      navigator.mediaDevices.getUserMedia({ video: { width: WIDTH, height: HEIGHT, facingMode: "environment" } });
    const opening = open().then(
      (stream) => {
        if (video.current) video.current.srcObject = stream;
        const tracks = stream.getTracks();
        for (const track of tracks) track.onended = () => setProblem(new Problem("the camera has gone"));
        return tracks;
      },
      (fault) => setProblem(explain(fault)),
    );
    return () => {
      opening.then((tracks) => {
        for (const track of tracks ?? []) track.stop();
      });
    };
  }, []);

  useEffect(() => {
    const shown = video.current;
    if (!isLive || !shown) return;
    let isBusy = false;
    const counts = { recognized: 0, dropped: 0 };
    const onFrame = async () => {
      request = shown.requestVideoFrameCallback(onFrame);
      if (isBusy) {
        counts.dropped += 1;
        return;
      }
      isBusy = true;
      await shoot();
      isBusy = false;
      counts.recognized += 1;
      setFrames({ ...counts });
    };
    let request = shown.requestVideoFrameCallback(onFrame);
    return () => shown.cancelVideoFrameCallback(request);
  }, [isLive]);

  if (problem) return <Alert problem={problem} />;
  const tally = isLive ? `${frames.recognized} sent, ${frames.dropped} dropped` : "Hold up a digit on paper.";
  return (
    <>
      <video ref={video} class="viewport" autoPlay muted playsInline onPlaying={() => setPlaying(true)} />
      <Shutter
        isReady={isPlaying}
        isLive={isLive}
        onLive={setLive}
        onShoot={shoot}
        status={isPlaying ? tally : "Waiting for the camera…"}
      />
    </>
  );
}
