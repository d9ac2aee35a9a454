"""Trains a small model for a few steps, and prints its losses, its weights' sums and its measured peak.

fit_torch.py MODEL DEVICE BATCH [HABIT...]
"""

import json
import sys
from itertools import accumulate

import torch
from torch import nn

name, device, batch, *habits = sys.argv[1:]
batch = int(batch)
torch.manual_seed(0)
torch.backends.cudnn.deterministic = True


class Residual(nn.Sequential):
    def forward(self, x):
        return torch.relu(x + super().forward(x))


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.mix = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.feed = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width), nn.Dropout(0.1))

    def forward(self, x):
        heads = [part.unflatten(2, (2, -1)).transpose(1, 2) for part in self.mix(self.norm(x)).chunk(3, 2)]
        x = x + nn.functional.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2)
        return x + self.feed(x)


class Exposed(nn.Module):
    """Gives a tensor from which it is cheap to make all that it saves."""

    def __init__(self):
        super().__init__()
        self.widen, self.scales = nn.Linear(8, 2048), nn.Parameter(torch.ones(24))

    def forward(self, x):
        hidden = self.widen(x)
        return hidden, sum(
            (scale * (hidden + shift)).unflatten(1, (8, -1)).mean(2) for shift, scale in enumerate(self.scales)
        )


if name == "exposed":
    model, inputs, labels = Exposed(), torch.randn(batch, 8), torch.randint(8, [batch])
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
elif name == "convolutions":
    blocks = [Residual(nn.Conv2d(8, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(True)) for _ in range(8)]
    model = nn.Sequential(
        nn.Conv2d(1, 8, 1), *blocks, nn.Dropout(0.2), nn.AvgPool2d(8), nn.Flatten(), nn.Linear(128, 8)
    )
    inputs, labels = torch.randn(batch, 1, 32, 32), torch.randint(8, [batch])
    optimizer = torch.optim.SGD(model.to(device).parameters(), 0.01, momentum=0.9)
else:
    model = nn.Sequential(nn.Embedding(8, 64), *[Block(64) for _ in range(4)], nn.Linear(64, 8))
    inputs, labels = torch.randint(8, [batch, 64]), torch.randint(8, [batch * 64])
    optimizer = torch.optim.AdamW(model.to(device).parameters(), eps=1e-4)
inputs, labels = inputs.to(device), labels.to(device)
if "parallel" in habits:
    torch.distributed.init_process_group("gloo")
    model = nn.parallel.DistributedDataParallel(model)
if "compile" in habits:
    model = torch.compile(model, backend="eager")


def scores_of(given):
    if name != "exposed":
        return given
    given[0].mul_(100)
    return given[1]


def step(rows=batch):
    with torch.autocast(device, torch.bfloat16, enabled="autocast" in habits):
        scores = scores_of(model(inputs[:rows])).flatten(0, -2)
        loss = nn.functional.cross_entropy(scores, labels[: len(scores)])
    loss.backward()
    if "accumulate" not in habits:
        optimizer.step()
        optimizer.zero_grad()
    return loss.item()


def peak_of_a_step():
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        step()
        return torch.cuda.max_memory_allocated()
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        step()
    events = sorted((e for e in profile.kineto_results.events() if e.name() == "[memory]"), key=lambda e: e.start_ns())
    state = [tensor for kept in optimizer.state.values() for tensor in kept.values()]
    resident = sum(tensor.nbytes for tensor in [inputs, labels, *state, *model.state_dict().values()])
    return resident + max(accumulate(event.nbytes() for event in events))


losses = [step(), step(), step()]
peak = peak_of_a_step()
if "short" in habits:
    losses += [step(batch - 1), step()]
with torch.no_grad():
    losses.append(scores_of(model.eval()(inputs)).float().mean().item())
weights = {key: value.double().abs().sum().item() for key, value in model.state_dict().items()}
weights |= {f"{key}.grad": one.grad.abs().sum().item() for key, one in model.named_parameters() if one.grad is not None}
print(json.dumps({"losses": losses, "weights": weights, "peak": peak}))
