"""The results as Markdown."""

import os
import platform
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from contenders import Contender, Nginx, Weir
from processes import CONTENDER_CORE, LOAD_CORE
from scenarios import Figure, Sample, Scenario

Result = tuple[Scenario, dict[str, list[Sample]]]  # samples by contender's name

CONDITIONS = {
    "per_second": ("Calls or events a second", ",.0f"),
    "contender_busy": ("Contender's core", ".0%"),
    "load_busy": ("Other core: load", ".0%"),
    "upstream_busy": ("Other core: upstream", ".0%"),
    "events_a_read": ("Events a client read", ".2f"),
}


def table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def spread(values: list[float]) -> str:
    decimals = 2 if median(values) < 10 else 1
    return f"{median(values):.{decimals}f} ({min(values):.{decimals}f} to {max(values):.{decimals}f})"


def verdict(figure: Figure, medians: dict[str, float]) -> list[str]:
    """The ratio, the target and whether it was met, as far as the contenders that ran can tell."""
    weir, nginx = medians.get(Weir.name), medians.get(Nginx.name)
    ratio = weir / nginx if weir is not None and nginx else None
    if figure.max_ratio:
        measured, limit, target = ratio, figure.max_ratio, f"≤ {figure.max_ratio:g}x"
    elif figure.max_value:
        measured, limit, target = weir, figure.max_value, f"≤ {figure.max_value:g}"
    else:
        measured, limit, target = None, 0, ""
    outcome = "" if measured is None else "met" if measured <= limit else "**missed**"
    return ["" if ratio is None else f"{ratio:.2f}x", target, outcome]


def figure_rows(results: Sequence[Result]) -> Iterator[list[str]]:
    for scenario, samples in results:
        for figure in scenario.figures:
            values = {name: [sample[figure.key] for sample in own] for name, own in samples.items()}
            medians = {name: median(own) for name, own in values.items()}
            yield [figure.label, *map(spread, values.values()), *verdict(figure, medians)]


def condition_rows(results: Sequence[Result]) -> Iterator[list[str]]:
    for scenario, samples in results:
        for name, own in samples.items():
            cells = [
                format(median(sample[key] for sample in own), style) if key in own[0] else ""
                for key, (_, style) in CONDITIONS.items()
            ]
            if any(cells):
                yield [f"{scenario.name}, {name}", *cells]


def hardware() -> str:
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory_gib:.0f} GiB, "
        f"Linux {platform.release()}. Contenders on core {CONTENDER_CORE}, load and upstream on {LOAD_CORE}."
    )


def render(contenders: Sequence[Contender], results: Sequence[Result]) -> str:
    header = ["Median (range)", *(each.version() for each in contenders), "Weir / nginx", "Target", "Result"]
    parts = [table(header, list(figure_rows(results)))]
    if conditions := list(condition_rows(results)):
        parts.append(table(["Under load", *(label for label, _ in CONDITIONS.values())], conditions))
    return "\n\n".join([*parts, hardware()])
