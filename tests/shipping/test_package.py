"""The package and `make install`. `make test-package` runs these, and they install nothing on the machine."""

import re
import subprocess
from pathlib import Path

import pytest
from first_call import Operator
from support.weir import BINARY, ROOT, run

UNIT = ROOT / "packaging/weir.service"


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def package():
    (found,) = Path(BINARY).parent.glob(f"weir_{run('--version').stdout.split()[1]}_*.deb")
    return found


def system_calls_of(group):
    words = re.findall(r"^ +([@\w-]+)$", output_of("systemd-analyze", "syscall-filter", group), re.M)
    return {call for word in words for call in (system_calls_of(word) if word[0] == "@" else [word])}


def system_calls_that_the_unit_allows():
    allowed = set()
    for denies, group in re.findall(r"^SystemCallFilter=(~?)(.*)", UNIT.read_text(), re.M):
        allowed = allowed - system_calls_of(group) if denies else allowed | system_calls_of(group)
    return allowed


def test_the_unpacked_package_does_the_main_job_within_the_units_filters(package, home):
    output_of("dpkg-deb", "--extract", package, home / "root")
    weir, trace = home / "root/usr/bin/weir", home / "trace"
    operator = Operator(home)
    tracer = ["strace", "--follow-forks", "--output", trace]
    place = operator.spend_a_budget(weir, home / "root/etc/weir/weir.yaml", tracer)
    operator.run(weir, "backup", "backup", *place)
    operator.run(weir, "restore", "backup", "--data-dir", "again")
    assert operator.run(weir, "spend", "--data-dir", "again") == operator.run(weir, "spend", *place)

    traced = trace.read_text()
    used = set(re.findall(r"^\d+ +(\w+)\(", traced, re.M))
    assert "fdatasync" in used and used <= system_calls_that_the_unit_allows()
    assert all(family in UNIT.read_text() for family in re.findall(r"socket\((AF_\w+)", traced))
    assert "PROT_WRITE|PROT_EXEC" not in traced


def test_lintian_has_no_warning(package):
    output_of("lintian", "--fail-on", "error,warning", package)


def test_the_config_is_a_conffile(package):
    assert output_of("dpkg-deb", "--info", package, "conffiles") == "/etc/weir/weir.yaml\n"


def test_the_unit_is_hardened():
    output_of("systemd-analyze", "security", "--offline=true", "--threshold=15", UNIT)


def install(*arguments):
    output_of(ROOT / "packaging/install", *arguments, umask=0o077)


def test_the_installed_unit_is_valid(home):
    install(BINARY, home)
    command = ["systemd-analyze", "verify", "--man=no", home / "lib/systemd/system/weir.service"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "weir" not in result.stderr, result.stderr


def test_destdir_only_moves_the_files_and_uninstall_removes_them(home):
    install(BINARY, "/opt/weir", home)
    unit = (home / "opt/weir/lib/systemd/system/weir.service").read_text()
    assert "ExecStart=/opt/weir/bin/weir serve" in unit and str(home) not in unit
    assert ".TH " in (home / "opt/weir/share/man/man1/weir.1").read_text()
    assert all(path.stat().st_mode & 0o066 == 0o044 for path in home.rglob("*"))
    install("--remove", "/opt/weir", home)
    assert not [path for path in home.rglob("*") if path.is_file()]


@pytest.mark.timeout(3600)
def test_a_clone_builds_installs_and_does_the_main_job(home):
    """It builds what is committed."""
    output_of("git", "clone", "--quiet", "--bare", "--no-local", "--single-branch", ROOT, home / "weir.git")
    operator = Operator(home)
    operator.run("git", "clone", f"file://{home}/weir.git", "clone")
    operator.run("make", "-C", "clone", "install", "package", f"PREFIX={home}/local")
    assert not operator.run("git", "-C", "clone", "status", "--porcelain")
    operator.run("rm", "-rf", "clone")
    operator.spend_a_budget(home / "local/bin/weir", home / "local/share/doc/weir/examples/weir.yaml")
