"""What a call costs. No prices are built in, because a stale price is worse than an unknown one."""

from dataclasses import dataclass

from wolftools.models.catalog import Model

MILLION = 1_000_000
ANTHROPIC_CACHE_READ, ANTHROPIC_CACHE_WRITE = 0.1, 1.25  # Times the price of input.


@dataclass(frozen=True)
class Price:
    """Per million tokens."""

    input: float
    output: float
    cached: float
    cache_write: float

    def of(self, input: int, output: int = 0, cached: int = 0, cache_write: int = 0) -> float:
        fresh = max(input - cached - cache_write, 0)
        total = fresh * self.input + output * self.output + cached * self.cached + cache_write * self.cache_write
        return round(total / MILLION, 10)


def price_of(model: Model) -> Price | None:
    price = model.settings.section("price")
    if not price.data:
        return None
    input, output = price.number("input", None), price.number("output", None)
    if input is None or output is None:
        raise model.settings.invalid("price", 'like {"input": 3, "output": 15}, per million tokens', price.data)
    read, write = (ANTHROPIC_CACHE_READ, ANTHROPIC_CACHE_WRITE) if model.api == "anthropic" else (1, 1)
    return Price(input, output, price.number("cached", input * read), price.number("cache_write", input * write))
