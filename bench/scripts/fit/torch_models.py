"""The benchmark's models in PyTorch."""

from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from turns import CHANNELS, HEADS, LAYERS, PICTURE, SIDE, TOKENS, WIDTH, WORDS, options


def through(block: Any, x: Any) -> Any:
    return checkpoint(block, x, use_reentrant=False) if options.style == "checkpoint" else block(x)


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        widen, narrow = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.feed = nn.Sequential(nn.LayerNorm(WIDTH), widen, nn.GELU(), narrow)

    def forward(self, x: Any) -> Any:
        heads = [part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in self.mix(x).chunk(3, 2)]
        x = x + self.merge(
            nn.functional.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2)
        )
        return x + self.feed(x)


class Transformer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.Parameter(torch.zeros(TOKENS, WIDTH))
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WORDS))

    def forward(self, x: Any) -> Any:
        x = self.words(x) + self.places
        for block in self.blocks:
            x = through(block, x)
        return self.head(x).flatten(0, 1)


def convolutions(given: int, made: int) -> Any:
    pairs = ((nn.Conv3d(count, made, 3, padding=1), nn.GroupNorm(4, made), nn.ReLU()) for count in (given, made))
    return nn.Sequential(*(layer for pair in pairs for layer in pair))


class UNet(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(convolutions, (1, *CHANNELS), CHANNELS))
        self.up = nn.ModuleList(convolutions(3 * count, count) for count in CHANNELS[-2::-1])
        self.head = nn.Conv3d(CHANNELS[0], 2, 1)

    def forward(self, x: Any) -> Any:
        skipped: list[Any] = []
        for block in self.down:
            skipped.append(through(block, nn.functional.max_pool3d(skipped[-1], 2) if skipped else x))
        x = skipped.pop()
        for block in self.up:
            x = through(block, torch.cat([nn.functional.interpolate(x, scale_factor=2), skipped.pop()], 1))
        return self.head(x)


def normalized(given: int, made: int, side: int, stride: int = 1) -> Any:
    return nn.Sequential(nn.Conv2d(given, made, side, stride, side // 2, bias=False), nn.BatchNorm2d(made))


class Bottleneck(nn.Module):  # type: ignore[misc]
    def __init__(self, given: int, width: int, stride: int) -> None:
        super().__init__()
        narrow, wide = normalized(given, width, 1), normalized(width, 4 * width, 1)
        self.long = nn.Sequential(narrow, nn.ReLU(True), normalized(width, width, 3, stride), nn.ReLU(True), wide)
        self.short = nn.Identity() if given == 4 * width else normalized(given, 4 * width, 1, stride)

    def forward(self, x: Any) -> Any:
        return (self.long(x) + self.short(x)).relu_()


class ResNet(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList([nn.Sequential(normalized(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1))])
        given = 64
        for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
            for index in range(count):
                self.blocks.append(Bottleneck(given, width, 2 if index == 0 and width > 64 else 1))
                given = 4 * width
        self.head = nn.Linear(given, 1000)

    def forward(self, x: Any) -> Any:
        for block in self.blocks:
            x = through(block, x)
        return self.head(x.mean((2, 3)))


def make(rows: int) -> tuple[Any, Any, Any]:
    """The model, a batch and its labels."""
    if options.model == "transformer":
        return Transformer(), torch.randint(WORDS, [rows, TOKENS]), torch.randint(WORDS, [rows * TOKENS])
    if options.model == "unet":
        return UNet(), torch.randn(rows, 1, SIDE, SIDE, SIDE), torch.randint(2, [rows, SIDE, SIDE, SIDE])
    return ResNet(), torch.randn(rows, 3, PICTURE, PICTURE), torch.randint(1000, [rows])
