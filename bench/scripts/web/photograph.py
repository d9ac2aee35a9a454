"""A camera's 640 x 480 JPEG of a digit on paper. As a program, it writes one of a 2 to the path that it is given."""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIZE = (640, 480)


def two() -> Image.Image:
    """Where the ink is: a felt pen's 2, away from the middle."""
    ink = Image.new("L", SIZE)
    top = [(300, 150), (330, 110), (385, 98), (425, 130), (425, 185), (385, 255)]
    ImageDraw.Draw(ink).line([*top, (325, 320), (285, 345), (330, 335), (400, 335), (470, 340)], 255, 20, "curve")
    return ink


def photograph(ink: Image.Image) -> bytes:
    """The paper on the left is darker than the ink on the right, so no one threshold tells them apart."""
    across, down = np.meshgrid(np.linspace(0, 1, SIZE[0]), np.linspace(0, 1, SIZE[1]))
    light = 55 + 200 * across - 70 * (down - 0.4) ** 2
    shade = light * (1 - 0.6 * np.asarray(ink.filter(ImageFilter.GaussianBlur(1.5))) / 255)
    pixels = shade[..., None] * [1, 0.96, 0.86] + np.random.default_rng(0).normal(0, 2, (*shade.shape, 3))
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=85)
    return file.getvalue()


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(photograph(two()))
