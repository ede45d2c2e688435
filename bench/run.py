"""Measures Weir beside plain proxies and prints Markdown. An error fails the run; a missed target doesn't."""

import argparse
import signal
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import report
from contenders import CONTENDERS, Contender
from processes import BenchError, explain, prepare_machine
from rig import Rig
from scenarios import SCENARIOS, Sample, Scenario


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build",
        type=Path,
        default=Path(__file__).parent.parent / "build",
        metavar="DIR",
        help="where weir, bench-load and bench-upstream are (default: build)",
    )
    parser.add_argument(
        "--only", nargs="+", choices=[each.name for each in SCENARIOS], help="scenarios (default: all)"
    )
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="samples a figure (default: 5)")
    parser.add_argument(
        "--contenders", nargs="+", choices=CONTENDERS, default=["weir", "nginx"], help="(default: weir nginx)"
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def run(scenario: Scenario, contenders: Sequence[Contender], build: Path, rounds: int) -> report.Result:
    print(f"measuring {scenario.name}", file=sys.stderr)
    samples: dict[str, list[Sample]] = {contender.name: [] for contender in contenders}
    # Not the system's temporary folder, which may be in memory: Weir's journal belongs on a disk.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=build) as scratch:
        rig = Rig(build, Path(scratch), scenario.workload)
        for contender, sample in scenario.measure(rig, contenders, rounds):
            samples[contender.name].append(sample)
    return scenario, samples


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that the servers stop too
    build = options.build.resolve()
    chosen = [each for each in SCENARIOS if not options.only or each.name in options.only]
    try:
        prepare_machine()
        contenders = [kind(build) for name, kind in CONTENDERS.items() if name in options.contenders]
        results = [run(scenario, contenders, build, options.rounds) for scenario in chosen]
    except (BenchError, OSError) as error:
        sys.exit(explain(error))
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")
    print(report.render(contenders, results))


if __name__ == "__main__":
    main()
