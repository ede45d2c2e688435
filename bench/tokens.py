"""Measures counting speed on UTF-8 text files: Weir, and tiktoken and Gigatoken if they are installed.

Every run is a new process, so each is a first pass, and is timed by the processor (user and system).
Starting up is left out: for the others that is loading the vocabulary, and for Weir it is a run on no text.
"""

import argparse
import importlib
import importlib.util
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parent.parent
VOCABULARIES = ROOT / "data/tokenizers"
ENCODINGS = ["cl100k_base", "o200k_base"]
WARM_UP = "Set up 1 é 中"  # the others leave some of their loading to the first call

Run = tuple[int, float]  # tokens, seconds
Counter = Callable[[], int]


def tiktoken_counter(encoding: str, path: Path) -> Counter:
    with mock.patch(
        "tiktoken.load.read_file_cached", lambda url, _: (VOCABULARIES / Path(url).name).read_bytes()
    ):
        tokenizer = importlib.import_module("tiktoken").get_encoding(encoding)
    tokenizer.encode_ordinary(WARM_UP)
    text = path.read_bytes().decode()
    return lambda: len(tokenizer.encode_ordinary(text))


def gigatoken_counter(encoding: str, path: Path) -> Counter:
    """It has no call that only counts, and on one thread encode_batch is no faster than this."""
    tokenizer = importlib.import_module("gigatoken").Tokenizer.from_tiktoken(
        VOCABULARIES / f"{encoding}.tiktoken"
    )
    tokenizer.encode(WARM_UP.encode())
    text = path.read_bytes()
    return lambda: len(tokenizer.encode(text))


RIVALS = {"tiktoken": tiktoken_counter, "Gigatoken": gigatoken_counter}


def time_rival(name: str, encoding: str, path: Path) -> Run:
    count = RIVALS[name](encoding, path)
    start = time.thread_time()
    return count(), time.thread_time() - start


def run_rival(name: str, encoding: str, path: Path) -> Run:
    with multiprocessing.Pool(1) as pool:
        return pool.apply(time_rival, (name, encoding, path))


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_weir(binary: Path, encoding: str, path: Path) -> Run:
    start = children_seconds()
    count = int(subprocess.check_output([binary, "tokens", "--encoding", encoding, path]))
    return count, children_seconds() - start


def measure(binary: Path, rivals: list[str], encoding: str, path: Path, rounds: int) -> list[str]:
    """A row of the table. The contenders take turns, so that other load falls on them alike."""
    contenders = {"Weir": partial(run_weir, binary)} | {name: partial(run_rival, name) for name in rivals}
    runs: dict[str, list[Run]] = {name: [] for name in contenders}
    starts = []
    for _ in range(rounds):
        for name, run in contenders.items():
            runs[name].append(run(encoding, path))
        starts.append(run_weir(binary, encoding, Path(os.devnull))[1])
    counts = {name: runs[name][0][0] for name in runs}
    if len(set(counts.values())) > 1:
        print(f"{path}, {encoding}: the counts differ: {counts}", file=sys.stderr)

    seconds = {name: min(spent for _, spent in runs[name]) for name in runs}
    whole, megabytes = seconds["Weir"], path.stat().st_size / 1e6
    counting = whole - min(starts)
    if counting < whole / 10:
        sys.exit(f"{path} is too short to measure")
    row = [path.name, f"{megabytes:.1f}", encoding, f"{megabytes / whole:.0f}", f"{megabytes / counting:.0f}"]
    for name in rivals:
        row += [f"{megabytes / seconds[name]:.1f}", f"{seconds[name] / counting:.2f}"]
    return row


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--weir", type=Path, default=ROOT / "build/weir", help="the binary")
    parser.add_argument("--rounds", type=int, default=9, help="each figure is the best of so many runs")
    options = parser.parse_args()

    rivals = [name for name in RIVALS if importlib.util.find_spec(name.lower())]
    heads = ["Text", "MB", "Encoding", "Weir with start-up, MB/s", "Weir, MB/s"]
    heads += [head for name in rivals for head in (f"{name}, MB/s", f"Weir / {name}")]
    print_row(heads)
    print_row(["---"] * len(heads))
    for path in options.files:
        for encoding in ENCODINGS:
            print_row(measure(options.weir, rivals, encoding, path, options.rounds))


if __name__ == "__main__":
    main()
