"""What the benchmarks that run in a lab share."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

from .system import CHECKOUT


class Figure(NamedTuple):
    what: str
    value: float
    at_most: float | None = None
    at_least: float | None = None

    @property
    def is_missed(self) -> bool:
        is_over = self.at_most is not None and self.value > self.at_most
        return is_over or (self.at_least is not None and self.value < self.at_least)

    def __str__(self) -> str:
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        target = ", ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        verdict = "MISSED" if self.is_missed else "met" if target else ""
        return f"{self.what:<74}{self.value:>9.2f}  {target:<12}{verdict}".rstrip()


def report(figures: Sequence[Figure]) -> int:
    """Print the figures, and return the exit status."""
    print(*figures, sep="\n")
    return int(any(figure.is_missed for figure in figures))


def rerun_in_lab(scenario: str) -> int:
    """Run this program again with --in-lab, in a lab that is closed afterwards."""
    lab, environment = [str(CHECKOUT / "molecule/lab/run"), scenario], {"LAB_NAME": f"bench-{scenario}", **os.environ}
    program = [sys.executable, os.path.realpath(sys.argv[0]), "--in-lab", *sys.argv[1:]]
    try:
        return subprocess.call([*lab, "exec", *program], env=environment)
    finally:
        subprocess.run([*lab, "close"], env=environment, check=True)
