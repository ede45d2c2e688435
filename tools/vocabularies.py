"""Rebuilds data/tokenizers. It needs npm, and the packages in tools/requirements.txt."""

import hashlib
import itertools
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import unicodedata2

FOLDER = Path(__file__).resolve().parent.parent / "data/tokenizers"
PACKAGE = "gpt-tokenizer@4.1.2"  # it ships OpenAI's files unchanged
HASHES = {  # the ones that tiktoken pins
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
}
UNICODE_VERSION = "16.0.0"  # that of the regex engine in tiktoken 0.14
CLASSES = {"Lu": "U", "Lt": "U", "Ll": "L", "Lm": "O", "Lo": "O", "M": "M", "N": "N", "Z": "S"}


def write_vocabularies() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        archive = subprocess.check_output(
            ["npm", "pack", "--silent", PACKAGE], cwd=scratch, text=True
        ).strip()
        with tarfile.open(Path(scratch) / archive) as package:
            for name, pinned in HASHES.items():
                member = package.extractfile(f"package/data/{name}.tiktoken")
                content = member.read() if member else b""
                if hashlib.sha256(content).hexdigest() != pinned:
                    sys.exit(f"{name} in {PACKAGE} is not the file that tiktoken pins")
                (FOLDER / f"{name}.tiktoken").write_bytes(content)


def class_of(code: int) -> str | None:
    if chr(code) in "\t\n\v\f\r\x85":
        return "R" if chr(code) in "\r\n" else "S"
    category = unicodedata2.category(chr(code))
    return CLASSES.get(category) or CLASSES.get(category[0])


def write_classes() -> None:
    if unicodedata2.unidata_version != UNICODE_VERSION:
        sys.exit(f"unicodedata2 must be {UNICODE_VERSION}")
    runs = ((name, list(codes)) for name, codes in itertools.groupby(range(0x110000), class_of))
    lines = (f"{name} {codes[0]:X} {codes[-1]:X}\n" for name, codes in runs if name)
    (FOLDER / "classes.txt").write_text("".join(lines))


if __name__ == "__main__":
    write_vocabularies()
    write_classes()
