"""What a call costs, and keeping within the caps across processes: reserve before a call, settle after it."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NoReturn, cast, get_args

from msgspec import Struct, structs

from wolftools.base.control import POLL_SECONDS, Control
from wolftools.base.errors import LimitError, from_os_error
from wolftools.base.jsontext import Json, to_json
from wolftools.base.locks import is_held, locked, take
from wolftools.base.names import random_id
from wolftools.base.settings import Settings
from wolftools.base.state import State, load_cache, plain
from wolftools.base.text import byte_length
from wolftools.models.calls import Account, Share
from wolftools.models.providers import Model
from wolftools.models.spending import ledger
from wolftools.models.spending.ledger import CACHED_SHARE, DAY, SCHEDULED, Charge, Tally, counted, current
from wolftools.models.wire.dialect import Draft
from wolftools.records.stages import Usage
from wolftools.workspace.config import Config
from wolftools.workspace.config import Price as PriceSetting
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace
from wolftools.workspace.queue import tell_owner

MILLION = 1_000_000
ANTHROPIC_CACHE_READ, ANTHROPIC_CACHE_WRITE = 0.1, 1.25  # Times the price of input.
TURN = "turn"
MIN_USEFUL_OUTPUT = 16
LEAST_COST = 0.01  # Room for one call whose cost is known only afterwards.
SCHEDULED_SHARE = 0.1  # Of the default cap. One that the owner sets is theirs to spend whole.
PATIENCE_SECONDS = 10  # Calls in flight mostly use far less than they reserved.
LONGEST_REPLY = 131_072  # No model writes more in one call; a stream that does would use up the day.
SHARES: tuple[Share, ...] = get_args(Share)
_SPENDERS = {DAY: "", "guest": " by guests", "upkeep": " on consolidation and embeddings"}
_WRITTEN = {
    *("content", "text", "delta", "refusal", "arguments", "partial_json"),
    *("thinking", "reasoning", "reasoning_content"),
}

Unit = Literal["tokens", "cost"]


class Price(Struct, frozen=True):
    """Per million tokens."""

    input: float
    output: float
    cached: float
    cache_write: float
    cached_share: float = CACHED_SHARE

    def of(self, input: int, output: int = 0, cached: int = 0, cache_write: int = 0) -> float:
        fresh = max(input - cached - cache_write, 0)
        total = fresh * self.input + output * self.output + cached * self.cached + cache_write * self.cache_write
        return round(total / MILLION, 10)


def price_of(model: Model, prompt_tokens: int = 0) -> Price | None:
    """The configured price, or else the listed one, which may depend on the hour and the size of the prompt."""
    price = model.settings.price
    if not price.raw.data:
        price = PriceSetting(Settings(model.listing.dollars(prompt_tokens), "genai-prices"))
    if not price.raw.data:
        return None
    input, output = price.input, price.output
    if input is None or output is None:
        raise model.settings.raw.invalid("price", 'like {"input": 3, "output": 15}, per million tokens', price.raw.data)
    read, write = (ANTHROPIC_CACHE_READ, ANTHROPIC_CACHE_WRITE) if model.api == "anthropic" else (1, 1)
    cached = input * read if price.cached is None else price.cached
    cache_write = input * write if price.cache_write is None else price.cache_write
    share = min(round(price.cached / input, 4), 1) if input and price.cached is not None else CACHED_SHARE
    return Price(input, output, cached, cache_write, share)


class Cap(Struct, frozen=True):
    setting: str  # What the owner would change.
    budget: str  # The total that it limits: the day, a share, a job, a run or the turn.
    unit: Unit
    limit: float

    def part_of(self, totals: tuple[float, float]) -> float:
        tokens, cost = totals
        return tokens if self.unit == "tokens" else cost

    def output_room(self, spent: float, prompt_tokens: int, price: Price | None) -> float:
        """The output tokens that fit after the prompt."""
        if self.unit == "tokens":
            return self.limit - spent - prompt_tokens
        if price is None:  # The provider names the cost afterwards, so the last call may overshoot.
            return math.inf if spent < self.limit else 0
        if not price.input and not price.output:
            return math.inf
        left = self.limit - spent - price.of(prompt_tokens, cache_write=prompt_tokens)
        return left * MILLION / price.output if price.output else math.copysign(math.inf, left)

    @property
    def is_daily(self) -> bool:
        return self.budget in _SPENDERS or self.budget.startswith("job:")

    def amount(self, value: float) -> str:
        return f"{value:,.0f} tokens" if self.unit == "tokens" else f"${value:,.4f}".removesuffix("00")


def budget_of(account: Account) -> str:
    """The daily total that a call counts towards."""
    has_budget = account.budget_tokens is not None or account.budget_cost is not None
    return f"job:{account.job}" if has_budget and account.job else account.share or DAY


def _share_of(config: Config, share: str, daily: float) -> float:
    return daily * float(getattr(config.limits, f"{share}_share"))


def _kept_for_schedule(config: Config, cap: Cap) -> float:
    share = config.limits.scheduled_share
    if share is None:
        share = SCHEDULED_SHARE if config.raw.get(cap.setting) is None else 0
    return cap.limit * share


def caps_for(config: Config, account: Account) -> Iterator[Cap]:
    budget = budget_of(account)
    own_limits: dict[Unit, float | None] = {"tokens": account.budget_tokens, "cost": account.budget_cost}
    for unit, own_limit in own_limits.items():
        daily = getattr(config.limits, f"daily_{unit}")
        if daily is not None and budget.startswith("job:"):
            # Counted apart, so that nothing else can starve the job; still bounded, however often it runs.
            yield Cap(f"limits.daily_{unit}", budget, unit, max(daily, own_limit or 0))
        elif daily is not None:
            yield Cap(f"limits.daily_{unit}", DAY, unit, daily)
            if budget in SHARES:
                yield Cap(f"limits.{budget}_share", budget, unit, _share_of(config, budget, daily))
        run = f"run:{account.run}" if account.run else TURN
        if own_limit is not None:
            yield Cap("the job's budget", run, unit, own_limit)
        elif (account.run or account.job) and (limit := getattr(config.limits, f"job_{unit}")) is not None:
            yield Cap(f"limits.job_{unit}", run, unit, limit)
        if (limit := getattr(config.limits, f"turn_{unit}")) is not None:
            yield Cap(f"limits.turn_{unit}", TURN, unit, limit)


class _Reserved(State):
    day: str
    prompt_cost: float | None
    entry: Charge


class Reservation:
    """`entry` is a ledger line for the most that the call may use. Made and ended under the spending lock."""

    def __init__(self, workspace: Workspace, entry: Charge, prompt_cost: float | None) -> None:
        self.entry = entry
        self._path = _folder(workspace) / f"{entry['id']}.json"
        self._reserved = _Reserved(f"{workspace.now():%Y-%m-%d}", prompt_cost, entry)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self.save()
            self._file = self._path.open("rb")
            take(self._file.fileno())
        except OSError as error:
            raise from_os_error(error, self._path) from None

    def save(self) -> None:
        self._path.write_bytes(to_json(plain(self._reserved)).encode())

    def end(self) -> None:
        self._path.unlink(missing_ok=True)

    def let_go(self) -> None:
        """From now on, a reservation that was not ended counts as that of a killed process."""
        self._file.close()


def in_flight(workspace: Workspace) -> Iterator[Charge]:
    """The entries of running calls. The prompt of a killed one goes into the ledger, and the rest is freed."""
    for path in _folder(workspace).glob("*.json"):
        reserved = load_cache(path, _Reserved)
        if not is_held(path):
            if reserved:  # Otherwise half written, so never sent.
                _charge_killed(workspace, reserved)
            path.unlink(missing_ok=True)
        elif reserved:
            yield reserved.entry


def _charge_killed(workspace: Workspace, reserved: _Reserved) -> None:
    entry = reserved.entry
    ledgers = (ledger.ledger_file(workspace, day) for day in {reserved.day, f"{workspace.now():%Y-%m-%d}"})
    if not any(line.get("id") == entry.get("id") for path in ledgers for line in ledger.entries(path)):
        ledger.record(workspace, {**entry, "output": 0, "cost": reserved.prompt_cost, "estimated": True})


def _folder(workspace: Workspace) -> Path:
    return workspace.store / "spending/reserved"


class Meter:
    """The spending of one turn."""

    def __init__(self, workspace: Workspace, events: Events, control: Control, account: Account) -> None:
        self._workspace, self._events, self._control, self._account = workspace, events, control, account
        self.turn_spent = (0.0, 0.0)
        self.charged = Usage()  # As in the ledger, so with the calls that were stopped or broke off.
        # Whether to go past a cap, given what has been spent of it, in words.
        self.ask_owner: Callable[[Cap, str], bool] = lambda cap, spending: False
        self._passed: dict[str, Cap] = {}  # What stands in for each cap that this turn has gone past.
        self._last_asked: tuple[Model, int] | None = None

    def allowed_output(self, model: Model, prompt_tokens: int, wanted: int) -> int:
        """What `reserve` would allow now, or all of `wanted` where it would refuse. Changes nothing."""
        room, _ = self._tightest(current(self._workspace, save=False), model, prompt_tokens)
        return int(min(room, wanted)) if room >= min(wanted, MIN_USEFUL_OUTPUT) else wanted

    def reserve(self, model: Model, prompt_tokens: int, wanted: int) -> Reservation:
        """Set aside the prompt and as much of the `wanted` output as the caps leave, or raise LimitError."""
        self._check_priced(model)
        self._last_asked = model, prompt_tokens
        least, deadline = min(wanted, MIN_USEFUL_OUTPUT), time.monotonic() + PATIENCE_SECONDS
        while True:
            with locked(self._workspace.lock_file("spending"), self._control.check):
                running = list(in_flight(self._workspace))
                totals = current(self._workspace, save=True)
                settled_room, cap = self._tightest(totals, model, prompt_tokens)
                for entry in running:
                    totals.add(entry)
                room, crowded = self._tightest(totals, model, prompt_tokens)
                out_of_patience = time.monotonic() > deadline
                if room >= least and (room >= min(wanted, settled_room / 2) or out_of_patience):
                    return self._reservation(model, prompt_tokens, int(min(room, wanted)))
            if settled_room < least:
                self._pass_or_refuse(cap.setting, model, prompt_tokens)
                deadline = time.monotonic() + PATIENCE_SECONDS
                continue
            if out_of_patience:
                raise LimitError(
                    f"calls still running have reserved what is left of {crowded.setting}; try again when they end",
                    code="cap",
                )
            self._control.sleep(POLL_SECONDS)

    def allows(self, reservation: Reservation, model: Model, output: int) -> bool:
        """Whether a running call may have written so much. Its reservation grows, as far as the caps let it."""
        entry = reservation.entry
        if output <= entry["output"]:
            return True
        with locked(self._workspace.lock_file("spending"), self._control.check):
            others = [other for other in in_flight(self._workspace) if other["id"] != entry["id"]]
            totals = current(self._workspace, save=True)
            for other in others:
                totals.add(other)
            prompt_tokens, price = int(entry["input"]), price_of(model, int(entry["input"]))
            room = int(min(self._tightest(totals, model, prompt_tokens)[0], 2 * output, LONGEST_REPLY))
            if room < output:
                return False
            entry["output"], entry["cost"] = room, price.of(prompt_tokens, room) if price else None
            reservation.save()
        return True

    def check_room(self) -> bool:
        """Whether a cap cut off the last reply, and the owner lets the turn go past it. LimitError if they do not."""
        if self._last_asked:
            totals = current(self._workspace, save=False)
            room, cap = self._tightest(totals, *self._last_asked)
            if room < MIN_USEFUL_OUTPUT:
                self._pass_or_refuse(cap.setting, *self._last_asked)
                return True
        return False

    def settle(self, reservation: Reservation, used: Usage | None, *, estimated: bool = False) -> None:
        """Replace a reservation by what was used; None if the provider never took the call."""
        try:
            with locked(self._workspace.lock_file("spending")):
                if used:
                    marks = {"estimated": True} if estimated else {}
                    charge = cast(Charge, {**reservation.entry, **vars(used), **marks})
                    tokens, cost = self.turn_spent
                    self.turn_spent = (tokens + counted(charge), cost + (used.cost or 0))
                    self.charged += used
                    ledger.record(self._workspace, charge)
                reservation.end()
        finally:
            reservation.let_go()

    def _reservation(self, model: Model, prompt_tokens: int, output: int) -> Reservation:
        price, account = price_of(model, prompt_tokens), self._account
        owners = {"session": self._events.session, "turn": self._events.turn_id, "job": account.job, "run": account.run}
        if (budget := budget_of(account)) != DAY:
            owners["purse"] = budget
        most = Usage(prompt_tokens, output, 0, price.of(prompt_tokens, output) if price else None)
        entry = {"id": random_id(), "model": str(model)} | {k: v for k, v in owners.items() if v} | vars(most)
        if account.scheduled and budget == DAY:
            entry["scheduled"] = True
        if price and price.cached_share != CACHED_SHARE:
            entry["cached_share"] = price.cached_share
        return Reservation(self._workspace, cast(Charge, entry), price.of(prompt_tokens) if price else None)

    def _caps(self) -> list[Cap]:
        return [self._passed.get(cap.setting, cap) for cap in caps_for(self._workspace.config, self._account)]

    def _spent(self, totals: Tally, cap: Cap) -> float:
        """What this turn can no longer have of a cap."""
        if cap.budget == TURN:
            return cap.part_of(self.turn_spent)
        spent = cap.part_of(totals.totals.get(cap.budget, (0, 0)))
        if cap.budget != DAY:
            return spent
        config = self._workspace.config
        for share in SHARES:
            # What a last call overshot its share by is not taken from the owner.
            spent += min(cap.part_of(totals.totals.get(share, (0, 0))), _share_of(config, share, cap.limit))
        kept, scheduled = _kept_for_schedule(config, cap), cap.part_of(totals.totals.get(SCHEDULED, (0, 0)))
        if self._account.scheduled and budget_of(self._account) == DAY and kept:
            return min(spent - scheduled, cap.limit - kept) + scheduled  # Nor is the schedule's part.
        return spent + max(kept - scheduled, 0)

    def _tightest(self, totals: Tally, model: Model, prompt_tokens: int) -> tuple[float, Cap]:
        price = price_of(model, prompt_tokens)
        rooms = ((cap.output_room(self._spent(totals, cap), prompt_tokens, price), cap) for cap in self._caps())
        return min(rooms, key=lambda pair: pair[0])

    def _check_priced(self, model: Model) -> None:
        cap = next((cap for cap in self._caps() if cap.unit == "cost"), None)
        if cap and not price_of(model) and not model.settings.reports_cost:
            self._refuse(
                cap,
                f"cap:unpriced:{model}:{self._workspace.now():%Y-%m-%d}",
                f"{cap.setting} is in money, but the price of {model} is unknown; "
                f'add "price": {{"input": 3, "output": 15}} (its own figures, per million tokens) '
                f"under providers.{model.provider} in {self._workspace.config_file}",
            )

    def _pass_or_refuse(self, setting: str, model: Model, prompt_tokens: int) -> None:
        """With the owner's word, the turn may spend as much again as the cap, and at least make its next call."""
        cap = next(cap for cap in caps_for(self._workspace.config, self._account) if cap.setting == setting)
        spending = self._describe_spending(cap)
        # After one yes, it is this turn that has spent too much, and the owner is asked anew.
        if not self.ask_owner(structs.replace(cap, budget=TURN) if setting in self._passed else cap, spending):
            self._refuse(cap, *self._reached(cap, spending, prompt_tokens))
        price, output = price_of(model, prompt_tokens), model.settings.max_output
        cost = price.of(prompt_tokens, output + 1, cache_write=prompt_tokens) if price else LEAST_COST
        more = max(cap.limit, cap.part_of((prompt_tokens + output, cost)))
        self._passed[cap.setting] = Cap(cap.setting, TURN, cap.unit, cap.part_of(self.turn_spent) + more)

    def _describe_spending(self, cap: Cap) -> str:
        job, spent = self._account.job, self._spent(current(self._workspace, save=False), cap)
        if cap.is_daily:
            period, whose = "today", _SPENDERS.get(cap.budget, f" by the job {job}")
        else:
            period, whose = "in this turn" if cap.budget == TURN else "in this run", f" of the job {job}" if job else ""
        if cap.budget == DAY and _kept_for_schedule(self._workspace.config, cap):
            whose = " or kept for what is scheduled"
        return f"{cap.amount(spent)} spent {period}{whose}"

    def _reached(self, cap: Cap, spending: str, prompt_tokens: int) -> tuple[str, str]:
        """A key for telling the owner once, and what to tell them."""
        job, today = self._account.job, f"{self._workspace.now():%Y-%m-%d}"
        where = f" in {self._workspace.config_file}" if cap.setting.startswith("limits.") else ""
        # A job or a script that meets the same cap on every run is reported once a day.
        return (
            f"cap:{cap.setting}:{cap.limit:g}:{cap.budget if cap.is_daily else job or ''}:{today}",
            f"the cap of {cap.amount(cap.limit)} is reached: {spending}, and the next "
            f"prompt is about {prompt_tokens:,} tokens; raise {cap.setting}{where}"
            + (", or wait until tomorrow" if cap.is_daily else ""),
        )

    def _refuse(self, cap: Cap, key: str, message: str) -> NoReturn:
        self._events.emit("limit.reached", key=key, cap=cap.setting, limit=cap.limit, message=message)
        tell_owner(self._workspace, f"A model call was refused: {message}.", key=key)
        raise LimitError(message, code="cap")


class Overrun:
    """Ends a reply that goes on past what the caps allow, since a provider may ignore its output limit.

    It counts what the model writes, in any wire format. `allows` says whether so many tokens may be paid for.
    """

    def __init__(self, allows: Callable[[int], bool]) -> None:
        self._allows = allows
        self._bytes = 0

    @property
    def tokens(self) -> int:
        return (self._bytes + 3) // 4

    def watch(self, events: Iterable[Json], draft: Draft) -> Iterator[Json]:
        for event in events:
            yield event
            kind = str(event.get("type"))
            if not kind.startswith("response.") or kind.endswith(".delta"):  # The others repeat the deltas.
                self._bytes += _piece_size(event)
            if not draft.finished and not self._allows(self.tokens):
                draft.finished = draft.cut_off = True
                draft.counts.pop("output", None)
                return


def _piece_size(event: Json) -> int:
    """The longest written text in an event, as some providers send one piece under two names."""
    longest = 0
    waiting: list[tuple[str, Any]] = list(event.items())
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += [(name if name == "arguments" else key, child) for key, child in value.items()]
        elif isinstance(value, list):
            waiting += [(name, child) for child in value]
        elif isinstance(value, str) and name in _WRITTEN:
            longest = max(longest, byte_length(value))
    return longest
