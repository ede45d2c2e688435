"""Times `weir spend` on a large ledger, from the start of the command to its end, with no server running."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

REPORTS = [
    "--by project",
    "--by key,model",
    "--by day",
    "--by day --timezone Asia/Shanghai",
    "--by day,key --format csv",
    "--by tag",
    "--by user --format json",
    "--by day --user user-7",
    "--by day,tag",
    "--by day,tag --timezone Asia/Shanghai",
    "--by week,user",
    "--by week,user --timezone Asia/Shanghai",
    "--by day,user --project project-3 --timezone Asia/Kathmandu",
    "--by month,user --timezone Asia/Shanghai",
    "--by day --user user-7 --timezone Asia/Shanghai",
]
TOO_LARGE = [
    "--by day,user",
    "--by hour,user",
]


def seconds_of(command: list[str], status: int = 0) -> float:
    start = time.perf_counter()
    result = subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False
    )
    if result.returncode not in (0, status):
        raise SystemExit(result.stderr)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    shape = {"calls": 10_000_000, "days": 90, "keys": 200, "users": 10_000}
    for name, usual in shape.items():
        parser.add_argument(f"--{name}", type=int, default=usual)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        numbers = [str(getattr(options, name)) for name in shape]
        print(f"Filled in {seconds_of([str(options.build / 'bench/bench-fill'), folder, *numbers]):.0f} s")
        print(f"The ledger is {(Path(folder) / 'ledger.db').stat().st_size / 1e6:.0f} MB")
        for report in REPORTS + TOO_LARGE:
            command = [str(options.build / "weir"), "spend", "--data-dir", folder, *report.split()]
            status = 2 if report in TOO_LARGE else 0
            print(f"{statistics.median(seconds_of(command, status) for _ in range(3)):6.3f} s  {report}")


if __name__ == "__main__":
    main()
