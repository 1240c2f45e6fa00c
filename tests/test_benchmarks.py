"""The benchmarks that reach into rlrun's private modules still run. Nothing is timed here."""

import json
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.long


def output_of(script):
    command = [sys.executable, "-P", ROOT / "scripts/benchmarks" / script]
    return subprocess.check_output(command, text=True)


def test_a_samplers_costs_are_measured():
    figures = json.loads(output_of("collect_costs.py"))
    assert set(figures) == {"start", "learner call", "learner step", "others call", "others step"}


def test_bare_physics_is_measured_with_and_without_the_profiler():
    assert [float(rate) > 0 for rate in output_of("bare_physics.py").split()] == [True, True]
