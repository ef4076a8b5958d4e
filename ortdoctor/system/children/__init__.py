"""Start a probe, hold it to a deadline, and read its events and crash evidence."""

from ortdoctor.system.children.launch import Probe
from ortdoctor.system.children.runner import run_probe

__all__ = ["Probe", "run_probe"]
