"""Which spending caps apply to a call, and how much output each leaves room for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from wolftools.models.calls import Account
from wolftools.models.prices import MILLION, Price
from wolftools.models.tally import DAY
from wolftools.workspace.config import Config

DAILY_TOKENS = 2_000_000
TURN = "turn"

Unit = Literal["tokens", "cost"]


@dataclass(frozen=True)
class Cap:
    setting: str  # What the owner would change.
    purse: str
    unit: Unit
    limit: float

    def output_room(self, spent: tuple[float, float], prompt_tokens: int, price: Price | None) -> float:
        """The output tokens that fit after the prompt."""
        if self.unit == "tokens":
            return self.limit - spent[0] - prompt_tokens
        if price is None:  # The provider names the cost afterwards, so the last call may overshoot.
            return math.inf if spent[1] < self.limit else 0
        if not price.input and not price.output:
            return math.inf
        left = self.limit - spent[1] - price.of(prompt_tokens, cache_write=prompt_tokens)
        return left * MILLION / price.output if price.output else math.copysign(math.inf, left)

    @property
    def is_daily(self) -> bool:
        return self.purse == DAY or self.purse.startswith("job:")

    def amount(self, value: float) -> str:
        return f"{value:,.0f} tokens" if self.unit == "tokens" else f"${value:,.4f}".removesuffix("00")


def caps_for(config: Config, account: Account) -> Iterator[Cap]:
    has_budget = account.budget_tokens is not None or account.budget_cost is not None
    budgets: dict[Unit, float | None] = {"tokens": account.budget_tokens, "cost": account.budget_cost}
    for unit, budget in budgets.items():
        daily = config.number(f"limits.daily_{unit}", DAILY_TOKENS if unit == "tokens" else None)
        if daily is not None and has_budget and account.job:
            # Counted apart, so that nothing else can starve the job; still bounded, however often it runs.
            yield Cap(f"limits.daily_{unit}", f"job:{account.job}", unit, max(daily, budget or 0))
        elif daily is not None:
            yield Cap(f"limits.daily_{unit}", DAY, unit, daily)
        run = f"run:{account.run}" if account.run else TURN
        if budget is not None:
            yield Cap("the job's budget", run, unit, budget)
        elif (account.run or account.job) and (limit := config.number(f"limits.job_{unit}", None)) is not None:
            yield Cap(f"limits.job_{unit}", run, unit, limit)
        if (limit := config.number(f"limits.turn_{unit}", None)) is not None:
            yield Cap(f"limits.turn_{unit}", TURN, unit, limit)
