"""A real repository, and `weir review` in it."""

import json
import signal
import subprocess

from support.reviews import finding, saying, shown_lines
from support.weir import BINARY, PATIENCE, environment


class Checkout:
    def __init__(self, folder, config=None):
        self.path, self.state, self.config = folder / "checkout", folder / "state", folder / "own.yaml"
        self.env = {"HOME": str(folder), "XDG_STATE_HOME": str(self.state), "GIT_CONFIG_NOSYSTEM": "1"}
        self.options = ["--config", self.config] if config else []
        self.config.write_text(json.dumps(config))
        self.path.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *arguments]
        return subprocess.check_output(command, cwd=self.path, env=environment(**self.env))

    def write(self, name, *lines):
        (self.path / name).parent.mkdir(exist_ok=True)
        (self.path / name).write_text("".join(f"{line}\n" for line in lines))

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message=Change")

    def start(self, *arguments, folder=".", **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [BINARY, "review", *self.options, *arguments],
            cwd=self.path / folder,
            env=environment(**self.env),
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **pipes | options,
        )

    def run(self, *arguments, status=0, data=None, **options):
        return finish(self.start(*arguments, **options), status, data)

    def review(self, *arguments, **options):
        return json.loads(self.run("--format=json", *arguments, **options)[0])


def finish(process, status=0, data=None, patience=PATIENCE):
    """Its output and its errors."""
    try:
        output, errors = process.communicate(data, patience)
    finally:
        process.kill()
    assert process.returncode == status and b"Sanitizer" not in (errors or b""), errors
    return output.decode(), (errors or b"").decode()


def make_every_kind(checkout, provider):
    """Sets up a review with each kind of finding and a failed file. Returns a word from each."""

    async def script(exchange):
        if "broken.py" in {path for path, *_ in shown_lines(exchange)}:
            return await exchange.reply({"error": {"message": "Unwell"}}, status=500)
        await saying(
            finding("a b.py", 3, "Inline \x1b[2J\x9b\u202e", severity="error"),
            finding("a b.py", 2, "Gone", side="old"),
            finding("a b.py", 900, "Filewide", quote="Misquoted \x1b[2J"),
            finding(None, None, "Everywhere", severity="info"),
        )(exchange)

    provider.script = script
    checkout.write("a b.py", "one", "two", "three")
    checkout.write("broken.py")
    checkout.commit()
    checkout.write("a b.py", "one", "three", "new('\x1b]0;title\x07')")
    checkout.write("broken.py", "y " * 400)  # Too long to share a part of 300 tokens.
    return ["Inline", "Gone", "Filewide", "Everywhere", "Unwell", "incomplete"]
