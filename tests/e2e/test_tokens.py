"""`weir tokens`, against tiktoken itself."""

import hashlib
import json
import random
import shutil
import string
from decimal import Decimal
from functools import cache

import pytest
import tiktoken
from support.weir import ROOT, run

ENCODINGS = ["cl100k_base", "o200k_base"]
ORIGIN = "https://openaipublic.blob.core.windows.net/encodings"  # tiktoken names its cached files by this
BOM = "\ufeff"
MEGABYTE = 1 << 20

CHINESE = """\
子曰：“学而时习之，不亦说乎？有朋自远方来，不亦乐乎？人不知而不愠，不亦君子乎？”
网关在转发请求之前先计算令牌数量，并从项目的预算中预留费用。中华人民共和国的首都是北京。
請在 Debian 12 上執行 apt-get install，然後重新啟動服務（約需３０秒）。𠮷野家、龘靐齉。
日本語のテキストとカタカナ、한국어 문장도 있습니다. ภาษาไทยไม่มีช่องว่าง नमस्ते दुनिया
"""  # noqa: RUF001
EMOJI = ["😀", "👍🏽", "👩‍👩‍👧‍👦", "🇯🇵", "❤️", "1️⃣", "🏳️‍🌈", "🫠", "™", " ", "\n", "ok", "!"]
# Each of the patterns' classes, in characters of every length, and the letters that fold to ASCII.
AWKWARD = "aAsStT'ſKǅʰªéÉßж中あ𐐀𐐨𠀀\u0301\u093e\U000e0100 1²٣Ⅷ𝟗\t\r\n\x85\xa0\u2028\u3000/.—€😀\0\x1c\u200b"  # noqa: RUF001
ASCII_BITS = [
    *("'s", "'S", "'t", "'re", "'Ve", "'ll", "'lL", "'m", "'d", "'l", "'r", "'", "'"),
    *(" ", " ", " ", "  ", "\t", "\n", "\n", "\r\n", "\r", "\v", "\f", "\0", "\x1f", "\x7f"),
    *(
        "1",
        "23",
        "4567",
        "a",
        "e",
        "the",
        "Word",
        "HTTP",
        "camelCase",
        "/",
        "//",
        ".",
        "-",
        "(",
        "_",
        "@",
        "`",
    ),
]


def files(*patterns):
    return "".join(path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern)))


def shuffled(bits, count):
    return "".join(random.Random(1).choices(bits, k=count))


def code_points():
    return [chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF]


def chinese():
    """Runs that are seldom the same twice, as in real prose."""
    runs = [CHINESE[at : at + length] for at in range(len(CHINESE)) for length in (1, 2, 5)]
    return CHINESE + shuffled(runs, 20_000) + "的" * 500 + "あ" * 500


def pieces_of_every_length():
    """Across the limits of each cache and each way of merging, and twice, so that they are also recalled."""
    dice = random.Random(2)
    alphabets = [string.ascii_lowercase, "ab", "-", "-=+|", " ", "\0", "─┼", "éжя"]
    lengths = [*range(1, 130), *range(310, 322), 4095, 4096, 4097, 9000]
    return "".join(f"{''.join(dice.choices(each, k=n))}1" * 2 for n in lengths for each in alphabets)


def new_words():
    """Enough for words to evict each other, some of them while they wait to be merged."""
    dice = random.Random(3)
    words = ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(2, 24))) for _ in range(20_000)]
    return " ".join(words[at // 3 - dice.randrange(20)] for at in range(3 * len(words)))


TEXTS = {
    "prose": lambda: files("README.md", "LICENSE", "docs/*.md"),
    "code": lambda: files("src/net/*.c", "src/tokens/*.[ch]", "tools/*.py", "data/catalog.json"),
    "chinese": chinese,
    "emoji": lambda: shuffled(EMOJI, 10_000),
    "random-unicode": lambda: shuffled(
        [*AWKWARD * 40, *random.Random(4).sample(code_points(), 500)], 100_000
    ),
    "random-ascii": lambda: shuffled(ASCII_BITS, 150_000),
    "mostly-ascii": lambda: shuffled([*ASCII_BITS * 20, *AWKWARD], 100_000),
    "every-code-point": lambda: "".join(code_points()),
    # Here a letter, a digit and a symbol each give different tokens, even if their own bytes never merge.
    "code-points-in-context": lambda: "".join(f"{each}'s{each}123 " for each in code_points()[:0x20000]),
    "every-length": pieces_of_every_length,
    "new-words": new_words,
}


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """tiktoken checks its cached files against the hashes that it pins, and would fetch any that differ."""
    folder = tmp_path_factory.mktemp("tiktoken")
    for name in ENCODINGS:
        key = hashlib.sha1(f"{ORIGIN}/{name}.tiktoken".encode()).hexdigest()
        shutil.copy(ROOT / f"data/tokenizers/{name}.tiktoken", folder / key)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_CACHE_DIR", str(folder))
        patch.setattr("tiktoken.load.read_file", lambda url: pytest.fail(f"ours is not the same as {url}"))
        encodings = {name: tiktoken.get_encoding(name) for name in ENCODINGS}
    return lambda text, encoding="o200k_base": encodings[encoding].encode_ordinary(text)


@cache
def text_named(name):
    return TEXTS[name]()


def tokens(*arguments, text=""):
    result = run("tokens", *arguments, input=text.encode(), text=False)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout.decode()


def failure(status, *arguments, data=b""):
    result = run("tokens", *arguments, input=data, text=False)
    assert (result.returncode, result.stdout) == (status, b"")
    return result.stderr.decode()


def write(folder, texts):
    paths = [folder / f"{number}.txt" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    return paths


def assert_tokens(encoding, paths, expected):
    """Counting and listing take different paths through the tokenizer, and each has a portable form."""
    listing = "".join(f"{token}\n" for each in expected for token in each)
    for options in (["--encoding", encoding], ["--encoding", encoding, "--portable"]):
        lines = tokens(*options, *paths).splitlines()[: len(paths)]
        assert [int(line.split("\t")[0]) for line in lines] == [len(each) for each in expected], options
        if (listed := tokens(*options, "--ids", *paths)) != listing:  # pytest's own diff would take minutes
            pairs = enumerate(zip([*listed.split(), None], [*listing.split(), None], strict=False))
            pytest.fail(
                f"{options}: token {next(at for at, (ours, theirs) in pairs if ours != theirs)} differs"
            )


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", TEXTS)
def test_tokens_are_tiktokens(reference, tmp_path, name, encoding):
    text = text_named(name)
    assert_tokens(encoding, write(tmp_path, [text]), [reference(text, encoding)])


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_text_may_end_anywhere(reference, tmp_path, encoding):
    text = text_named("mostly-ascii")
    texts = [text[at * 100 :][: at % 200] for at in range(600)]
    assert_tokens(encoding, write(tmp_path, texts), [reference(each, encoding) for each in texts])


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_special_token_is_ordinary_text(reference, tmp_path, encoding):
    texts = ["<|endoftext|>", "<|fim_prefix|>", "+ stop = '<|endofprompt|>'\n"]
    expected = [reference(text, encoding) for text in texts]
    assert all(len(each) > 1 for each in expected)
    assert_tokens(encoding, write(tmp_path, texts), expected)


def test_a_hundred_thousand_letters():
    assert tokens("--encoding", "cl100k_base", text="a" * 100_000) == "12500\n"


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("character", ["a", " "])
def test_a_megabyte_of_one_character(reference, tmp_path, character, encoding):
    # For o200k_base, tiktoken's regex overflows its stack on so many spaces. A shorter run shows the pattern.
    parts = 64 if (character, encoding) == (" ", "o200k_base") else 1
    part = reference(character * (MEGABYTE // parts), encoding)
    assert len(set(part)) == 1
    assert_tokens(encoding, write(tmp_path, [character * MEGABYTE]), [part * parts])


def test_standard_input(reference):
    text = text_named("code")  # more than a pipe holds, so it comes in several reads
    assert tokens(text=text) == tokens("-", text=text) == f"{len(reference(text))}\n"
    assert tokens(text="") == "0\n"


def test_one_file_prints_only_its_count(tmp_path):
    assert tokens(*write(tmp_path, ["Hello, world"])) == "3\n"


def test_several_files_have_a_total(tmp_path):
    first, second = write(tmp_path, ["Hello, world", ""])
    assert tokens(first, "-", second, text="Hi") == f"3\t{first}\n1\t-\n0\t{second}\n4\ttotal\n"


def test_only_a_leading_byte_order_mark_is_dropped(reference, tmp_path):
    texts = ["", "Hello\r\n", f"{BOM}Hello {BOM}again"]
    assert_tokens("o200k_base", write(tmp_path, [BOM + text for text in texts]), list(map(reference, texts)))


@pytest.mark.parametrize(
    "bad", [b"\xff", b"\x80", b"\xc0\xaf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe4\xb8"]
)
@pytest.mark.parametrize("words", [0, 50_000])
def test_invalid_utf8_is_refused_with_its_place(bad, words):
    good = "é\ufffd word".encode() * words
    assert f"standard input is not UTF-8 text, at byte {len(good)};" in failure(1, data=good + bad)


def test_an_unreadable_file_is_named(tmp_path):
    assert f"cannot read {tmp_path}/missing: No such file" in failure(1, tmp_path / "missing")
    assert f"cannot read {tmp_path}: Is a directory" in failure(1, tmp_path)


def catalog_entry(name):
    return json.loads((ROOT / "data/catalog.json").read_text(), parse_float=Decimal)["models"][name]


def dollars(count, per_million):
    return f"${(Decimal(count) * per_million / 1_000_000).normalize():f}"


@pytest.mark.parametrize(("model", "encoding"), [("gpt-4", "cl100k_base"), ("gpt-4o", "o200k_base")])
def test_a_model_brings_its_tokenizer_and_price(reference, model, encoding):
    expected = reference(CHINESE, encoding)
    line = f"{len(expected)}\t{dollars(len(expected), catalog_entry(f'openai/{model}')['price']['input'])}\n"
    assert tokens("--model", model, text=CHINESE) == line
    assert tokens("--model", f"openai/{model}", text=CHINESE) == line
    assert tokens("--model", model, "--ids", text=CHINESE).split() == list(map(str, expected))


@pytest.mark.parametrize(("count", "estimate"), [(100, 115), (101, 117)])
def test_another_vendors_count_is_an_estimate(count, estimate):
    cost = dollars(estimate, catalog_entry("anthropic/claude-sonnet-4-5")["price"]["input"])
    assert tokens("--model", "claude-sonnet-4-5", text=" a" * count) == f"{estimate}\t{cost} (estimate)\n"


@pytest.fixture
def config(tmp_path):
    def target(rate, **more):
        return {"upstream": "main", "model": "theirs", "price": {"input": rate, "output": 0}} | more

    tiered = {"input": 1, "output": 0, "tiers": [{"above": 100, "input": 2}]}
    models = {
        "gpt-4o": [target(7, tokenizer="o200k_base")],
        "tiered": [target(1, tokenizer="o200k_base", price=tiered)],
        "shared": [target(1), target(2, weight=3), target(3, weight=3)],
    }
    settings = {
        "admission": {"estimate_margin": 1.5},
        "upstreams": {"main": {"provider": "simulated"}},
        "models": {name: {"targets": targets} for name, targets in models.items()},
    }
    return write(tmp_path, [json.dumps(settings)])[0].rename(tmp_path / "weir.yaml")


def test_the_configs_models_come_first(config):
    text = " a" * 100
    assert tokens("--config", config, "--model", "gpt-4o", text=text) == "100\t$0.0007\n"
    assert tokens("--config", config, "--model", "gpt-4", text=text) == tokens("--model", "gpt-4", text=text)


def test_the_heaviest_target_is_priced_with_the_configs_margin(config):
    assert tokens("--config", config, "--model", "shared", text=" a" * 100) == "150\t$0.0003 (estimate)\n"


def test_each_line_is_priced_as_one_prompt(config, tmp_path):
    short, long = write(tmp_path, [" a" * 100, " a" * 101])
    assert tokens("--config", config, "--model", "tiered", short, long).splitlines() == [
        f"100\t$0.0001\t{short}",
        f"101\t$0.000202\t{long}",
        "201\t$0.000402\ttotal",
    ]


def test_an_unknown_model_gets_the_nearest_name(config):
    assert 'no model "gpt-4o-mimi"; did you mean "gpt-4o-mini"?' in failure(2, "--model", "gpt-4o-mimi")
    assert 'did you mean "tiered"?' in failure(2, "--config", config, "--model", "tierd")


@pytest.mark.parametrize(
    ("status", "arguments", "message"),
    [
        (2, ["--encoding", "cl100k"], 'did you mean "cl100k_base"?'),
        (2, ["--model", "gpt-4o", "--encoding", "cl100k_base"], "leave out --encoding"),
        (2, ["--model", "claude-sonnet-4-5", "--ids"], "is not built in"),
        (2, ["--model", ""], "model"),
        (2, ["--config", "weir.yaml"], "only with --model"),
        (1, ["--config", "missing.yaml", "--model", "gpt-4o"], "cannot read missing.yaml"),
    ],
)
def test_options_that_cannot_be_met(status, arguments, message):
    assert message in failure(status, *arguments)
