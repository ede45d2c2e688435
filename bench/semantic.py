"""Puts labelled pairs of questions through the semantic cache, with a real embedder, beside a cosine."""

import argparse
import importlib
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import report
import scripting
import traffic
from contenders import Weir
from processes import BenchError

PAIRS = Path(__file__).parent / "pairs"
HELD_OUT = "held_out"
MOST_WRONG, LEAST_RIGHT = 0.01, 0.5
THRESHOLDS = [0.8, 0.9, 0.92, 0.95, 0.98, 0.99]
WINDOW_TOKENS = 256


class Embedder:
    def __init__(self, name: str) -> None:
        hub = importlib.import_module("huggingface_hub")
        self.tokenizer = importlib.import_module("tokenizers").Tokenizer.from_file(
            hub.hf_hub_download(name, "tokenizer.json")
        )
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(WINDOW_TOKENS)
        self.model = importlib.import_module("onnxruntime").InferenceSession(
            hub.hf_hub_download(name, "onnx/model.onnx")
        )

    def embed(self, text: str) -> list[float]:
        tokens = self.tokenizer.encode(text)
        inputs = {
            "input_ids": [tokens.ids],
            "attention_mask": [tokens.attention_mask],
            "token_type_ids": [tokens.type_ids],
        }
        mean = self.model.run(None, inputs)[0][0].mean(axis=0)
        return list(map(float, mean / (mean @ mean) ** 0.5))

    async def provide(self, body: bytes, connection: scripting.Connection) -> None:
        """As both the embedder and the model whose answers are cached."""
        texts = json.loads(body).get("input")
        connection[1].write(
            scripting.embedding_reply(self.embed(texts[0]))
            if texts
            else scripting.reply(200, {}, traffic.plain_reply(100))
        )


@dataclass(frozen=True)
class Trial:
    a: str
    b: str
    same: bool
    kind: str
    cosine: float
    hit: bool


async def try_pairs(caller: scripting.Caller, embedder: Embedder, path: Path) -> list[Trial]:
    """Each pair has a context of its own, so that its second question can match only its first."""
    trials = []
    for number, pair in enumerate(map(json.loads, path.read_text().splitlines())):
        headers = {"x-weir-cache-context": f"{path.stem}-{number}"}
        replies = [await caller.call(scripting.question(pair[side], headers)) for side in "ab"]
        if any(reply.status != 200 for reply in replies):
            raise BenchError(f"a call failed: {replies}")
        cosine = sum(x * y for x, y in zip(embedder.embed(pair["a"]), embedder.embed(pair["b"]), strict=True))
        trials.append(Trial(**pair, cosine=cosine, hit=replies[1].headers["x-weir-cache"] != "miss"))
    return trials


def rates(trials: list[Trial], hits: list[bool]) -> tuple[float, float]:
    """Of the paraphrases and of the near misses."""
    counts = Counter((trial.same, hit) for trial, hit in zip(trials, hits, strict=True))
    right, wrong = (counts[same, True] / (counts[same, True] + counts[same, False]) for same in (True, False))
    return right, wrong


def show(name: str, trials: list[Trial]) -> None:
    methods = {"Weir": [trial.hit for trial in trials]}
    methods |= {
        f"Cosine of {least} or more": [trial.cosine >= least for trial in trials] for least in THRESHOLDS
    }
    rows = [[method, *(f"{rate:.1%}" for rate in rates(trials, hits))] for method, hits in methods.items()]
    print(
        report.table([f"{name}, {len(trials)} pairs", "Paraphrases that hit", "Near misses that hit"], rows)
    )
    totals, hits = (
        Counter(trial.kind for trial in trials),
        Counter(trial.kind for trial in trials if trial.hit),
    )
    print("\nHits by kind:", ", ".join(f"{kind} {hits[kind]} of {total}" for kind, total in totals.items()))
    for trial in trials:
        if trial.hit and not trial.same:
            print(f"Wrong, at {trial.cosine:.2f}: {trial.a!r} for {trial.b!r}")
    print()


async def measure(options: argparse.Namespace, weir: Weir, scratch: Path) -> dict[str, bool]:
    embedder, targets = Embedder(options.embedder), {}
    async with scripting.providing(embedder.provide) as port:
        with weir.serving_with(
            scratch, "semantic.yaml", data_dir=scratch / "data", upstream_port=port
        ) as server:
            for path in options.pairs:
                trials = await try_pairs(scripting.Caller(server.port), embedder, path)
                show(path.stem, trials)
                right, wrong = rates(trials, [trial.hit for trial in trials])
                if path.stem == HELD_OUT:
                    targets[f"at most {MOST_WRONG:.0%} of held-out near misses hit"] = wrong <= MOST_WRONG
                    targets[f"at least {LEAST_RIGHT:.0%} of held-out paraphrases hit"] = right >= LEAST_RIGHT
    return targets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="*", type=Path, default=sorted(PAIRS.glob("*.jsonl")))
    parser.add_argument("--embedder", default="Xenova/all-MiniLM-L6-v2", help="on Hugging Face, as ONNX")
    scripting.judge(parser, measure)


if __name__ == "__main__":
    main()
