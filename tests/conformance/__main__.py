"""Runs the cases through Nova and through Stowage, and compares. Exit status 1 means that they disagree."""

import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryFile

import click

from tests.conformance import stowage_side
from tests.conformance.cases import HOSTS_PER_CASE, generate
from tests.conformance.differences import AFRESH, expected_verdict
from tests.conformance.traits import compare_traits

LEAST_PAIRS = 10_000
# Each filter must pass, and refuse, at least this share of the pairs. Otherwise agreement would prove little.
LEAST_SHARE = 0.1
TOLERANCE = 1e-9


class Comparison:
    def __init__(self) -> None:
        self.passed: Counter[str] = Counter()
        self.refused: Counter[str] = Counter()
        self.separating: Counter[str] = Counter()
        self.intended: Counter[str] = Counter()
        self.cell_choices = 0
        self.problems: list[str] = []

    def add(self, number: int, case: dict, nova: dict) -> None:
        ours = stowage_side.answer(case, nova["residents"], list(nova["verdicts"]))
        found = [*self._verdicts(case, nova, ours), *self._cells(nova, ours), *self._weights(nova, ours)]
        self.problems += [f"case {number}: {problem}" for problem in found]

    def _verdicts(self, case: dict, nova: dict, ours: dict) -> Iterator[str]:
        for name, verdicts in nova["verdicts"].items():
            for host, said in enumerate(verdicts):
                self.passed[name] += said is True
                self.refused[name] += said is False
                expected, difference = expected_verdict(name, host, case, nova)
                if ours["verdicts"][name][host] != expected:
                    yield f"{name} on host{host}: expected {expected}, and Stowage says {ours['verdicts'][name][host]}"
                elif difference:
                    self.intended[difference] += 1

    def _cells(self, nova: dict, ours: dict) -> Iterator[str]:
        for host, (said, expected, chosen) in enumerate(zip(nova["cells"], nova["afresh"], ours["cells"], strict=True)):
            self.cell_choices += bool(expected)
            self.intended[AFRESH] += bool(said and expected and said != expected)
            if chosen != expected:
                yield f"cells on host{host}: expected {expected}, and Stowage chose {chosen}"

    def _weights(self, nova: dict, ours: dict) -> Iterator[str]:
        for name, scores in nova["scores"].items():
            self.separating[name] += len(set(scores)) > 1
            if any(abs(a - b) > TOLERANCE for a, b in zip(scores, ours["scores"][name], strict=True)):
                yield f"{name}: Nova scores {scores}, and Stowage {ours['scores'][name].tolist()}"
        total, ranks = nova["scores"]["all"], ours["ranks"]
        for a, b in combinations(range(len(total)), 2):
            # Closer than this is a tie, which rounding may break either way.
            if abs(total[a] - total[b]) > TOLERANCE and not (total[a] - total[b]) * (ranks[b] - ranks[a]) > 0:
                yield f"order of host{a} and host{b}: Nova scores {total}, and Stowage ranks {ranks}"

    def check_coverage(self, cases: int) -> None:
        pairs = cases * HOSTS_PER_CASE
        if pairs < LEAST_PAIRS:
            self.problems.append(f"{pairs} pairs are fewer than {LEAST_PAIRS}")
        for name in self.passed:
            if name != "AllHostsFilter" and min(self.passed[name], self.refused[name]) < LEAST_SHARE * pairs:
                self.problems.append(f"{name} passes or refuses under {LEAST_SHARE:.0%} of the pairs")
        for name, count in self.separating.items():
            if count < LEAST_SHARE * cases:
                self.problems.append(f"{name} tells hosts apart in under {LEAST_SHARE:.0%} of the cases")

    def report(self, cases: int) -> Iterator[str]:
        yield f"{'Filter':<36}{'Nova passes':>12}{'refuses':>10}"
        yield from (f"{name:<36}{self.passed[name]:>12}{self.refused[name]:>10}" for name in sorted(self.passed))
        yield f"\n{'Weigher':<36}{'cases where hosts differ':>22}"
        yield from (f"{name:<36}{count:>22}" for name, count in sorted(self.separating.items()))
        yield "\nIntended differences"
        yield from (f"{count:>8}  {difference}" for difference, count in self.intended.most_common())
        yield from self.problems[:20]
        yield (
            f"\n{cases * HOSTS_PER_CASE} host and request pairs, {len(self.passed)} filters, "
            f"{self.cell_choices} choices of NUMA cells, {cases} rankings: {len(self.problems)} problems"
        )


def ask_nova(python: str, cases: list[dict]) -> Iterator[dict]:
    # Nova walks sets of metadata values, so the hash seed decides which it meets first.
    environment = {**os.environ, "PYTHONHASHSEED": "0"}
    with TemporaryFile("w+") as questions:
        questions.writelines(f"{json.dumps(case)}\n" for case in cases)
        questions.seek(0)
        command, root = [python, "-m", "tests.conformance.nova_side"], Path(__file__).parents[2]
        with subprocess.Popen(command, stdin=questions, stdout=subprocess.PIPE, cwd=root, env=environment) as nova:
            yield from map(json.loads, nova.stdout)
    if nova.returncode:
        raise click.ClickException(f"Nova's side ended with status {nova.returncode}")


@click.command()
@click.option("--nova-python", type=click.Path(exists=True), required=True, help="The Python that has Nova installed.")
@click.option("--seed", default=1, show_default=True)
@click.option("--cases", "count", default=2500, show_default=True, help=f"Each has {HOSTS_PER_CASE} hosts.")
@click.option("--show", type=click.IntRange(0), help="Print this case and Nova's answer to it, and stop.")
def main(nova_python: str, seed: int, count: int, show: int | None) -> None:
    """Compare Stowage's filters and weighers with real Nova's."""
    nova_python = os.path.abspath(nova_python)
    if show is not None:
        case = generate(seed, show + 1)[show]
        click.echo(json.dumps({"case": case, "nova": list(ask_nova(nova_python, [case]))}, indent=1))
        return
    cases, comparison = generate(seed, count), Comparison()
    for number, (case, nova) in enumerate(zip(cases, ask_nova(nova_python, cases), strict=True)):
        comparison.add(number, case, nova)
    comparison.check_coverage(count)
    flags, problems = compare_traits(nova_python)
    comparison.problems += problems
    click.echo(f"{flags} CPU flags compared with Nova's table of traits\n")
    click.echo("\n".join(comparison.report(count)))
    sys.exit(bool(comparison.problems))


main()
