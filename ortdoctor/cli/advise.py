"""`ortdoctor advise`"""

from __future__ import annotations

import json
import sys
from dataclasses import replace
from typing import Any

import click

from ortdoctor.cli.options import PATH, check_options, settings_from
from ortdoctor.cli.terminal import show, style_for
from ortdoctor.collect.recognise import misplaced, recognise
from ortdoctor.diagnose.solver.for_snapshot import machine_of
from ortdoctor.diagnose.solver.needs import Machine
from ortdoctor.engine.advise import Advice, is_requirements_file, read_machine
from ortdoctor.engine.advise import advise as find_advice
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.releases import dotted
from ortdoctor.facts.snapshot.target import OWN_PYTHON
from ortdoctor.options.machine import described
from ortdoctor.output.safe import plain
from ortdoctor.output.style import Style
from ortdoctor.support.saving import check_writable, write_whole


@click.command()
@click.argument("target", required=False, type=PATH)
@check_options("require")
@click.option("--driver", metavar="VERSION", help="NVIDIA's driver, such as 535.104.")
@click.option("--gpu", metavar="GPU", help="A name or a compute capability: V100, 7.0.")
@click.option("--python", metavar="VERSION", help="The version of Python, such as 3.11.")
@click.option("--platform", "system", metavar="NAME", help="Such as linux-aarch64 or windows.")
@click.option(
    "--with",
    "beside",
    multiple=True,
    metavar="REQUIREMENT",
    help="A package that must work beside it: torch==2.5.1.",
)
@click.option("--format", type=click.Choice(("text", "json")), help="[default: text]")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write the advice here.")
def advise(target: str | None, beside: tuple[str, ...], output: str | None, **values: Any) -> int:
    """Say what to install, for this machine or one that you describe.

    What is not given is read from this machine. TARGET is an environment whose packages must
    stay, or a requirements file, pyproject.toml or uv.lock to judge. Nothing is installed, and
    the network is not used.

    Exits 1 if no packages would work together there.
    """
    driver, gpu, python, platform = (values[key] for key in ("driver", "gpu", "python", "system"))
    described(Machine(), driver, gpu, python, platform)  # a bad value is refused before any work
    if output not in (None, "-"):
        check_writable(output, spare=[target] if target else [])
    if target and (kind := recognise(target)) in ("image", "core", "minidump", "bundle", "report"):
        raise misplaced(target, kind)
    file = target if is_requirements_file(target) else None
    if file and (kind := recognise(file)):
        raise misplaced(file, kind)
    settings = settings_from(None if file else target, values)
    snapshot = read_machine(settings, ask_gpu=driver is None or gpu is None)
    here = machine_of(snapshot)
    machine = described(here, driver, gpu, python, platform)
    if machine.system == "macos":
        machine = replace(machine, driver_cuda=(), capability=())
    same = (machine.python, machine.platform) == (here.python, here.platform)
    is_ours = snapshot.target.chosen_because == OWN_PYTHON
    is_meant = target is not None or not (is_ours or python or platform)
    environment = snapshot if same and is_meant and not file else None
    advice = find_advice(machine, environment, settings.request.require, beside, file)

    to_file = output not in (None, "-")
    text = _as_text(advice, Style() if to_file else style_for(sys.stdout))
    if values["format"] == "json":
        names = ("requirements", "command", "reasons")
        text = json.dumps({name: getattr(advice, name) for name in names}, indent=1) + "\n"
    if output and to_file:
        write_whole(output, text.encode("utf-8", "backslashreplace"))
    else:
        show(text)
    return 0 if advice.requirements else 1


def _as_text(advice: Advice, style: Style) -> str:
    machine = advice.machine
    facts = [f"Python {machine.python}", machine.platform]
    if machine.capability:
        facts.append(machine.gpu)
    if machine.driver_cuda:
        facts.append(f"a driver for CUDA {dotted(machine.driver_cuda)}")
    lines = [*style.wrap(f"For {providers.title(advice.provider)}: {', '.join(facts)}"), ""]
    if advice.command:
        lines += ["Install", f"  {style.paint(plain(advice.command), 'bold')}", "", "Notes"]
    else:
        lines += [style.paint("No packages would work together there.", "red")]
    for reason in advice.reasons:
        lines += style.wrap(reason, "- ")
    return "\n".join(lines) + "\n"
