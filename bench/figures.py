"""What a benchmark found, and how it is printed."""

import json
import statistics
from dataclasses import asdict, dataclass, field

from tools.shell import Failure


@dataclass
class Figure:
    name: str
    value: float
    unit: str
    target: str = ""
    met: bool | None = None  # None for a figure that is only there to compare with
    samples: list[float] = field(default_factory=list)


def median(name: str, samples: list[float], unit: str) -> Figure:
    return Figure(name, statistics.median(samples), unit, samples=samples)


def under(limit: float, figure: Figure) -> Figure:
    figure.target, figure.met = f"under {limit} {figure.unit}", figure.value < limit
    return figure


def at_least(limit: float, figure: Figure) -> Figure:
    figure.target, figure.met = f"{limit} {figure.unit} or more", figure.value >= limit
    return figure


def report(figures: list[Figure], in_json: bool) -> None:
    print(as_json(figures) if in_json else as_table(figures))
    if missed := [figure.name for figure in figures if figure.met is False]:
        raise Failure(f"missed the target for: {'; '.join(missed)}")


def as_json(figures: list[Figure]) -> str:
    return json.dumps([asdict(figure) for figure in figures], indent=2)


def as_table(figures: list[Figure]) -> str:
    width = max(len(figure.name) for figure in figures)
    return "\n".join(f"{f.name:{width}}  {f.value:7.2f} {f.unit:2}  {_remark(f)}".rstrip() for f in figures)


def _remark(figure: Figure) -> str:
    if figure.met is not None:
        return f"{'met' if figure.met else 'MISSED':6}  target: {figure.target}"
    if figure.samples:
        return f"median of {len(figure.samples)}, from {min(figure.samples):.2f} to {max(figure.samples):.2f}"
    return ""
