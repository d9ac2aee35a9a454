"""Trains a PyTorch model. The style is `plain`, `checkpoint`, or BACKEND=ACTIVATION_MEMORY_BUDGET."""

from itertools import accumulate

import torch
import torch._functorch.config
from torch_models import make
from turns import RATE, options, take_turns

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
model, inputs, labels = (part.to("cuda" if options.gpu else "cpu") for part in make(options.batch))
optimizer = torch.optim.SGD(model.parameters(), RATE)
weights = sum(weight.nbytes for weight in model.parameters())
initial = [weight.detach().to("cpu", copy=True) for weight in model.parameters()]
if "=" in options.style:
    backend, fraction = options.style.split("=")
    torch._functorch.config.activation_memory_budget = float(fraction)
    model = torch.compile(model, backend=backend)


def step() -> float:
    loss = torch.nn.functional.cross_entropy(model(inputs), labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return float(loss.item())


def peak() -> float:
    if options.gpu:
        torch.cuda.reset_peak_memory_stats()
        step()
        return float(torch.cuda.max_memory_allocated())
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        step()
    events = sorted((e for e in profile.kineto_results.events() if e.name() == "[memory]"), key=lambda e: e.start_ns())
    return float(weights + inputs.nbytes + labels.nbytes + max(accumulate(event.nbytes() for event in events)))


def moved() -> float:
    pairs = zip(model.parameters(), initial, strict=True)
    return float(sum((weight.detach().cpu() - first).abs().sum(dtype=torch.float64) for weight, first in pairs))


take_turns(step, peak=peak, moved=moved, weight_bytes=lambda: weights)
