"""`brain/config.json`, defined once: each key's type, bounds, default and meaning. Every key is optional."""

import os
import re
from pathlib import Path
from typing import Literal

from wolftools.base.settings import (
    Key,
    Section,
    Settings,
    choice,
    entries,
    flag,
    flag_or_auto,
    integer,
    number,
    section,
    strings,
    table,
    text,
)

VERSION = 1
BUDGET = 32768
MAX_AUTO_BUDGET = 100_000  # Each step of a turn pays for the whole prompt again.
HTTP_APIS = ("openai", "openai-responses", "anthropic", "ollama")
EFFORTS = ("none", "low", "medium", "high", "max")


class Price(Section):
    input = number(None, "Dollars for a million tokens of prompt")
    output = number(None, "Dollars for a million tokens of reply")
    cached = number(None, "Dollars for a million tokens read from the cache")
    cache_write = number(None, "Dollars for a million tokens written to the cache")


class Provider(Section):
    api = choice(None, "The wire format", HTTP_APIS)
    base_url = text("", "The address")
    api_key = text("", "The key, or $NAME for a variable that holds it")
    api_key_env = text("", "The variable that holds the key")
    model = text("", "The model meant by the provider's bare name")
    context_window = integer(None, "Tokens of prompt and reply", least=256)
    max_output = integer(8192, "Tokens of one reply", least=1)
    reasoning = choice(None, "How hard its models think", EFFORTS)
    timeout = number(None, "Seconds of silence that count as a stall", least=0.1)
    retries = integer(None, "Further tries after a failure that may pass")
    extra_body = table("Fields added to each request; null removes one")
    headers = table("Headers added to each request")
    price = section(Price)
    reports_cost = flag(False, "The provider names the cost of each call")
    quirks = strings("What the server will not accept")
    models = table("Any of these settings, for one model")


class PromptSections(Section):
    identity = integer(None, "The most tokens of soul.md")
    user = integer(None, "The most tokens of user.md")
    agents = integer(None, "The most tokens of agents.md")
    project = integer(None, "The most tokens of a trusted project's AGENTS.md files")
    core_memory = integer(None, "The most tokens of MEMORY.md and knowledge")
    memory = integer(None, "The most tokens of what is recalled")
    skills = integer(None, "The most tokens of matched instructions")
    capabilities = integer(None, "The most tokens of the list of other capabilities")
    tools = integer(None, "The most tokens of tools beyond the standing ones")


def _budget(raw: Settings, key: str) -> int | Literal["auto"]:
    value = raw.get(key)
    if value is None:
        return "auto"
    if isinstance(value, str):
        if value.lower() != "auto":
            raise raw.invalid(key, 'a number of at least 1, or "auto"', value)
        return "auto"
    return raw.integer(key, BUDGET, least=1)


class Prompt(Section):
    budget = Key(_budget, "number", "The most tokens in a prompt; auto follows the model's window", choices=("auto",))
    sections = section(PromptSections)

    @property
    def ceiling(self) -> int:
        """The budget, with any model."""
        return MAX_AUTO_BUDGET if self.budget == "auto" else self.budget


class Recall(Section):
    memory_threshold = number(0.4, "The least score of a recalled memory", most=1)
    skill_threshold = number(0.3, "The least score of a matched skill", most=1)
    semantic = flag_or_auto("Mix embeddings into recall; with auto, wherever the extra is installed")
    embedding_model = text("local/Xenova/all-MiniLM-L6-v2", "The model that makes the embeddings")


class Index(Section):
    engine = choice("fts5", "SQLite's full-text engine", ("fts5", "fts4"))


class Limits(Section):
    steps = integer(None, "The most model calls in a turn", least=1)
    turn_seconds = number(None, "The most time for a turn", least=0.1)
    daily_tokens = number(10_000_000, "The cap on tokens in a day")
    job_tokens = number(None, "The cap on tokens in a job's run")
    turn_tokens = number(None, "The cap on tokens in a turn")
    daily_cost = number(None, "The cap on dollars in a day")
    job_cost = number(None, "The cap on dollars in a job's run")
    turn_cost = number(None, "The cap on dollars in a turn")
    guest_share = number(0.25, "The part of each daily cap that guests may spend", most=1)
    upkeep_share = number(0.25, "The part of each daily cap that consolidation and embeddings may spend", most=1)
    scheduled_share = number(None, "The part of each daily cap that is kept for what is scheduled", most=1)


class Guests(Section):
    tools = strings("The tools that guests may use")


class Tools(Section):
    timeout = number(60, "The seconds that a call may take", least=0.1)
    output_characters = integer(
        None, "How much of a call's output the model sees; by default, by its window", least=200
    )


class Confinement(Section):
    variables = strings("Further environment variables for confined and unasked commands; * stands for anything")
    paths = strings("Hidden entries of the home folder, or large folders there, that may be read unasked")
    memory_mb = integer(8192, "The memory of one confined command, and never over half of the machine's", least=16)
    processes = integer(1024, "The processes of one confined command", least=8)
    disk_mb = integer(10_240, "The disk space that one confined command may use up", least=1)
    checkpoints_mb = integer(10_240, "The disk space for checkpoints", least=1)


class Oauth(Section):
    clientId = text("", "A client that you registered, where the server registers none itself")
    clientSecret = text("", "That client's secret")
    callbackPort = integer(8976, "The port of that client's callback", least=1, most=65535)
    scopes = strings("What to ask for, in place of what the server suggests")


def _oauth(raw: Settings, key: str) -> Oauth:
    """Other clients write true or false here too."""
    return Oauth(Settings({}, raw.source) if isinstance(raw.get(key), bool) else raw.section(key))


class McpServer(Section):
    command = Key(Settings.strings, "text", "The program that serves over standard input and output")
    args = strings("Its arguments")
    env = table("Its environment")
    envFile = text("", "A file of further variables")
    cwd = text("", "Its folder; by default, the caller's")
    url = text("", "The address of a server that speaks HTTP")
    type = text("", "stdio, http or sse")
    headers = table("Headers added to each request")
    oauth = Key(_oauth, "section", inner=Oauth)
    description = text("", "What the model is told that it is for")
    triggers = strings("Words that offer its tools to the model")
    enabled = flag(True, "Whether it is used")
    disabled = flag(False, "The opposite of enabled, as other clients write it")
    literal = flag(False, "Take its values as they are written, and fill in no variable")
    timeout = number(None, "The seconds that a call may take")
    includeTools = strings("The only tools to offer")
    excludeTools = strings("Tools to leave out")
    disabledTools = strings("Other clients' name for excludeTools")
    environment = table("Other clients' name for env")
    transport = text("", "Other clients' name for type")
    serverUrl = text("", "Other clients' name for url")
    httpUrl = text("", "Other clients' name for url")


class Search(Section):
    service = text("searxng", "The search service")
    url = text("", "Its address")


class Web(Section):
    search = section(Search)


class Integration(Section):
    """An integration reads its own keys from `raw`."""

    enabled = flag(True, "Whether it listens and sends")


class Consolidation(Section):
    enabled = flag(None, "Consolidate every night")
    schedule = text(None, "When, as in Nightly (03:00)")
    model = text(None, "The model that summarises")


class WolffishCompaction(Section):
    enabled = flag(True, "Wolffish's name for consolidation.enabled")
    schedule = text(None, "Wolffish's cron expression for consolidation")


class Jobs(Section):
    keep_days = number(30, "How long a finished run is kept")
    keep_runs = integer(50, "How many runs of each job are kept", least=1)
    max_depth = integer(3, "How deeply subjobs may nest", most=20)


class Retention(Section):
    snapshot_days = integer(14, "How long snapshots are kept", least=1)
    snapshots = integer(2000, "How many snapshots are kept", least=1)
    event_days = integer(30, "How long event logs are kept", least=1)
    scratch_days = integer(30, "How long attachments and long outputs are kept in scratch/", least=1)
    message_days = integer(90, "How long a message that could not be sent is kept", least=1)


class Chat(Section):
    theme = text(None, "The colours of wolf-chat")


class Serve(Section):
    port = integer(9653, "The daemon's port", most=65535)
    hosts = strings("Names under which a proxy passes requests on")


def _sources(raw: Settings, key: str) -> list[tuple[Path, bool]]:
    """Each folder, and whether it holds outside text. A misspelt key is refused: it may have meant "outside"."""
    given, folders = raw.get(key), []
    for item in given if isinstance(given, list) else [] if given is None else [given]:
        fields = item if isinstance(item, dict) else {"path": item}
        path, outside = fields.get("path"), fields.get("outside", False)
        path = os.path.expanduser(path) if isinstance(path, str) and not re.search(r"[\0\ud800-\udfff]", path) else ""
        if not os.path.isabs(path) or not isinstance(outside, bool) or fields.keys() - {"path", "outside"}:
            raise raw.invalid(key, 'a list of paths that start with / or ~, or of {"path": …, "outside": true}', item)
        folders.append((Path(path), outside))
    return folders


class Transcribe(Section):
    command = text("", "A shell line that prints the words in the recording $1")
    url = text("", "An OpenAI-compatible server, used if there is no command")
    model = text("", "The model that the server is asked for, if not its usual one")
    language = text("", "The language that the server is told to expect, as in de")
    api_key_env = text("TRANSCRIBE_API_KEY", "The variable that holds the server's key")
    timeout = number(300, "The seconds that one recording may take", least=0.1)


class Config(Section):
    model = text(None, "The model, as PROVIDER/NAME")
    fallback = strings("Models to try when that one fails")
    aliases = table("Short names for models")
    reasoning = choice(None, "How hard models think; by default, as each provider decides", EFFORTS)
    providers = entries(Provider)
    context = section(Prompt)
    ras = section(Recall)
    index = section(Index)
    sources = Key(_sources, "list", "Your own folders to recall from")
    timezone = text(None, "A zone such as Europe/Lisbon; by default, the machine's")
    limits = section(Limits)
    allow = strings("Rules for calls that need no approval")
    sandbox = flag_or_auto("Run shell commands confined, with no need for approval; with auto, where possible")
    confinement = section(Confinement)
    guests = section(Guests)
    disabled_capabilities = strings("Capabilities to pass over")
    tools = section(Tools)
    mcp_servers = entries(McpServer, key="mcpServers")  # As other clients spell it, so that an entry can be pasted.
    web = section(Web)
    transcribe = section(Transcribe)
    channel = text(None, "Where messages to the owner go")
    integrations = entries(Integration)
    consolidation = section(Consolidation)
    compaction = section(WolffishCompaction)
    jobs = section(Jobs)
    retention = section(Retention)
    chat = section(Chat)
    serve = section(Serve)
