"""Several upstreams behind one scripted provider, each told apart by its path."""

from support.dialects import Answer
from support.provider import PRICE

FACTS = {"price": PRICE, "context_window": 128_000, "max_output_tokens": 8192}


def target(upstream, **changes):
    return {"upstream": upstream, "model": "m"} | FACTS | changes


def model(*upstreams, **changes):
    return {"targets": [target(each) if isinstance(each, str) else each for each in upstreams]} | changes


def refusing(status, message="No", headers=None, **fields):
    return lambda exchange: exchange.reply({"error": {"message": message} | fields}, status, headers)


async def resetting(exchange):
    exchange.writer.transport.abort()


async def stalling(exchange):
    await exchange.until_hang_up()


def in_turn(*scripts):
    """The last one goes on for ever."""
    waiting = list(scripts)
    return lambda exchange: (waiting.pop(0) if len(waiting) > 1 else waiting[0])(exchange)


class Fleet:
    """The upstreams a, b and c, with retries and breakers on. Each answers unless it has a script."""

    def __init__(self, start, provider):
        self.start_weir, self.provider, self.scripts = start, provider, {}
        provider.script = lambda exchange: self.scripts.get(exchange.target[1], Answer())(exchange)

    def start(self, alpha, upstreams=None, models=None, **top):
        base = f"http://127.0.0.1:{self.provider.port}"
        all_upstreams = {
            name: {
                "provider": "openai-compatible",
                "base_url": f"{base}/{name}/v1",
                "api_key": "sk-provider-key",
            }
            | (upstreams or {}).get(name, {})
            for name in "abc"
        }
        top = {"retry": {"backoff": "1ms", "attempts": 3}, "breaker": None} | top
        self.weir = self.start_weir(upstreams=all_upstreams, models={"alpha": alpha} | (models or {}), **top)
        return self.weir

    @property
    def visits(self):
        return "".join(exchange.target[1] for exchange in self.provider.requests)

    def state(self, upstream):
        return next(
            each for each in self.weir.admin("GET", "/targets").json["data"] if each["upstream"] == upstream
        )
