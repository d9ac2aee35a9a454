"""Runs deep-learning jobs on the cluster you already have. All the work is done by the `muster` binary."""

from muster import spark
from muster._binary import Error, Job

__all__ = ["Error", "Job", "spark"]
