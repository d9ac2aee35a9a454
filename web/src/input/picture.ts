import { Problem } from "../api";

/** An image file, and where it came from. */
export interface Picture {
  b64: string;
  source: string;
}

export const WIDTH = 640;
export const HEIGHT = 480;
const LONGEST_SIDE = 1280;
const LARGEST_FILE = 64 << 20;

export function urlOf(picture: Picture): string {
  // A browser goes by the bytes, so this will do for a camera's BMP too.
  return `data:image/jpeg;base64,${picture.b64}`;
}

/** Clears the canvas to paper, with a pen that is as thick as MNIST's for a digit that fills it. */
export function blankPaper(canvas: HTMLCanvasElement): CanvasRenderingContext2D {
  const context = canvas.getContext("2d");
  if (!context) throw new Problem("this browser cannot draw on a canvas");
  context.fillStyle = "#fff";
  context.fillRect(0, 0, canvas.width, canvas.height);
  return Object.assign(context, { strokeStyle: "#1c2330", lineWidth: 34, lineCap: "round", lineJoin: "round" });
}

export function pictureOf(canvas: HTMLCanvasElement, source: string): Picture {
  return { b64: canvas.toDataURL("image/jpeg", 0.9).split(",")[1] ?? "", source };
}

function sheet(width: number, height: number): CanvasRenderingContext2D {
  return blankPaper(Object.assign(document.createElement("canvas"), { width, height }));
}

export function samplePicture(): Picture {
  const context = sheet(WIDTH, HEIGHT);
  context.stroke(new Path2D("M240 120c90-70 220 30 60 105c170 0 130 210-75 135"));
  return pictureOf(context.canvas, "a sample digit");
}

export function copyOf(image: CanvasImageSource, width: number, height: number, source: string): Picture {
  const scale = Math.min(1, LONGEST_SIDE / Math.max(width, height));
  const context = sheet(Math.ceil(width * scale), Math.ceil(height * scale));
  context.imageSmoothingQuality = "high";
  context.drawImage(image, 0, 0, context.canvas.width, context.canvas.height);
  return pictureOf(context.canvas, source);
}

/** The browser reads it, as it knows more formats than TensorFlow does, and which way up a photograph is. */
export async function readPicture(file: File): Promise<Picture> {
  if (file.size > LARGEST_FILE) throw new Problem(`${file.name} is over 64 MiB`, "Choose a smaller picture.");
  const image = await createImageBitmap(file).catch(() => {
    throw new Problem(`${file.name} is not an image that this browser can read`, "Choose a JPEG or PNG file.");
  });
  return copyOf(image, image.width, image.height, file.name);
}
