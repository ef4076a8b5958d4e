"""Run the built wheel over every recipe, and say how often it is right.

It exits with 1 if the doctor misses the bar. PATTERNS, such as 'tracker-*', choose some cases.
"""

import fnmatch
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import click

from fixtures.doctor import installed_doctor
from fixtures.scorecard import every_recipe
from fixtures.tools import FixtureError
from maintenance.fix_sites import every_site
from maintenance.scoring import score

LEAST_PERCENT = 95
LEAST_BROKEN = 60
LEAST_HEALTHY = 15
REAL_GROUPS = ("Python", "native", "Wine")
APART = ("stand-in",)
HEADINGS = (
    "Cases",
    "True cause first",
    "Unexplained",
    "Further faults all named",
    "False alarms",
    "Wrong `proven`",
    "Fixes that cure",
)


@click.command(help=__doc__)
@click.argument("patterns", nargs=-1)
@click.option("--jobs", type=click.IntRange(1), default=os.cpu_count(), help="Cases at a time.")
@click.option("--fixes/--no-fixes", default=True, help="Run the printed fixes.")
def main(patterns, jobs, fixes):
    recipes = [
        recipe
        for name, recipe in every_recipe().items()
        if any(fnmatch.fnmatch(name, pattern) for pattern in patterns or ["*"])
    ]
    if not recipes:
        raise click.UsageError("no recipe matches; see `python -m fixtures list`")
    start, scores = time.monotonic(), []
    pool = ThreadPoolExecutor(jobs)
    try:
        installed_doctor()
        for result in pool.map(lambda recipe: score(recipe, fixes), recipes):
            scores.append(result)
            first = result.first or "no finding"
            click.echo(f"[{len(scores)}/{len(recipes)}] {result.recipe.name}: {first}", err=True)
            for remark in remarks(result):
                click.echo(f"    {remark}", err=True)
    except FixtureError as error:
        raise click.ClickException(f"a case could not be built: {error}") from error
    finally:
        pool.shutdown(cancel_futures=True)

    click.echo("\n".join(table(scores)) + "\n")
    for result in scores:
        for remark in remarks(result):
            click.echo(f"- {result.recipe.name}: {remark}")
    attempts = [attempt for result in scores for attempt in result.attempts]
    healthy = sum(attempt.left_healthy for attempt in attempts)
    click.echo(f"\n{healthy} of {len(attempts)} fixes left no error or warning at all.")
    if fixes and not patterns:
        unrun = sorted(every_site().difference(*(result.sites for result in scores)))
        places = ", ".join(f"{path}:{line}" for path, line in unrun) or "none"
        click.echo(f"Of {len(every_site())} places that build a fix, no case runs: {places}.")
    click.echo(f"{len(scores)} cases in {time.monotonic() - start:.0f} s, {jobs} at a time.")
    missed = shortfalls(scores, whole=not patterns)
    click.echo(f"Below the bar: {'; '.join(missed)}." if missed else "The bar is met.")
    sys.exit(bool(missed))


def table(scores):
    real = _among(scores, REAL_GROUPS)
    rows = [(name, _among(scores, [name])) for name in REAL_GROUPS]
    rows += [("**all real**", real), *((name, _among(scores, [name])) for name in APART)]
    yield f"| {' | '.join(HEADINGS)} |"
    yield "|---" * len(HEADINGS) + "|"
    for name, group in rows:
        if group:
            yield f"| {name} | {' | '.join(f'{part} of {whole}' for part, whole in _row(group))} |"


def _row(scores):
    broken = [each for each in scores if each.recipe.cause]
    several = [each for each in broken if each.recipe.also]
    attempts = [attempt for each in scores for attempt in each.attempts]
    return [
        _hits(scores),
        (sum(each.unexplained for each in broken), len(broken)),
        (sum(not each.unreported for each in several), len(several)),
        (sum(bool(each.false_alarms) for each in scores), len(scores) - len(broken)),
        (
            sum(len(each.wrongly_proven) for each in scores),
            sum(len(each.proven) for each in scores),
        ),
        (sum(attempt.cured for attempt in attempts), len(attempts)),
    ]


def remarks(result):
    """Everything that was wrong with one case's report."""
    if result.failure:
        yield f"no report: {result.failure}"
    elif result.recipe.cause and result.first != result.recipe.cause:
        yield f"{result.first or 'no finding'} in place of {result.recipe.cause}"
    elif result.nameable and result.unexplained:
        yield f"{result.first} does not name the cause"
    elif result.nameable and not result.hit:
        yield f"it is about {result.findings[0]['about']}, in place of {result.recipe.about}"
    yield from (f"{code} is not reported" for code in result.unreported)
    yield from (f"false alarm: {code}" for code in result.false_alarms)
    yield from (f"{code} is wrongly proven" for code in result.wrongly_proven)
    for attempt in result.attempts:
        if not attempt.cured:
            yield f"{attempt.code} is not cured by: {attempt.command}"


def shortfalls(scores, whole):
    """How the scores miss the bar. Only a `whole` run must have enough cases."""
    missed = []
    real = _among(scores, REAL_GROUPS)
    for name, group in [("real", real), *((name, _among(scores, [name])) for name in APART)]:
        hits, nameable = _hits(group)
        if hits * 100 < nameable * LEAST_PERCENT:
            missed.append(f"the true cause is first in under {LEAST_PERCENT}% of {name} cases")
    faults = {
        "a case has no report": any(each.failure for each in scores),
        "a healthy case raises an alarm": any(each.false_alarms for each in scores),
        "a finding is wrongly proven": any(each.wrongly_proven for each in scores),
        "a printed fix does not cure": any(not a.cured for each in scores for a in each.attempts),
        f"fewer than {LEAST_BROKEN} real broken cases": whole and _hits(real)[1] < LEAST_BROKEN,
        f"fewer than {LEAST_HEALTHY} real healthy cases": whole
        and sum(not each.recipe.cause for each in real) < LEAST_HEALTHY,
    }
    return missed + [text for text, holds in faults.items() if holds]


def _among(scores, groups):
    return [each for each in scores if each.group in groups]


def _hits(scores):
    return sum(each.hit for each in scores), sum(each.nameable for each in scores)


if __name__ == "__main__":
    main()
