import { useEffect, useRef } from "preact/hooks";
import type { Take } from "./Input";
import { blankPaper, HEIGHT, type Picture, pictureOf, urlOf, WIDTH } from "./picture";

export function Pad({ picture, take }: { picture: Picture; take: Take }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const pen = useRef<CanvasRenderingContext2D>(null);
  const isFresh = useRef(true); // The first stroke replaces the picture that was there.
  const clear = () => {
    if (canvas.current) pen.current = blankPaper(canvas.current);
  };
  useEffect(() => {
    clear();
    const image = Object.assign(new Image(), { src: urlOf(picture) });
    image.onload = () => {
      const scale = Math.min(WIDTH / image.width, HEIGHT / image.height);
      const [width, height] = [image.width * scale, image.height * scale];
      if (isFresh.current) pen.current?.drawImage(image, (WIDTH - width) / 2, (HEIGHT - height) / 2, width, height);
    };
  }, []);

  const extend = (event: PointerEvent) => {
    if (!canvas.current?.hasPointerCapture(event.pointerId)) return;
    const scale = WIDTH / canvas.current.clientWidth;
    pen.current?.lineTo(event.offsetX * scale, event.offsetY * scale);
    pen.current?.stroke();
  };
  const begin = (event: PointerEvent) => {
    if (isFresh.current) clear();
    isFresh.current = false;
    canvas.current?.setPointerCapture(event.pointerId);
    pen.current?.beginPath();
    extend(event);
  };
  const finish = () => canvas.current && take(pictureOf(canvas.current, "a drawing"));
  const wipe = () => {
    clear();
    finish();
  };
  return (
    <>
      <canvas
        ref={canvas}
        class="viewport pad"
        width={WIDTH}
        height={HEIGHT}
        aria-label="Drawing pad"
        onPointerDown={begin}
        onPointerMove={extend}
        onLostPointerCapture={finish}
      />
      <div class="actions">
        <button type="button" onClick={wipe}>
          Clear
        </button>
        <span class="note">Draw a large digit with the mouse or a finger.</span>
      </div>
    </>
  );
}
