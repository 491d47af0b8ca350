"""Whether the model can be used, and what to do when it cannot. No tokens are spent."""

import os
from dataclasses import dataclass
from difflib import get_close_matches

from wolftools.base.control import Control
from wolftools.base.errors import WolfError
from wolftools.models.calls import CallFailed
from wolftools.models.choice import choose
from wolftools.models.embedded import weights
from wolftools.models.offers import ask_about, is_among, served_models
from wolftools.models.providers import EMBEDDED, PRESETS, PROGRAM, Model, api_key, resolve
from wolftools.models.spending.caps import price_of
from wolftools.models.wire import quirks
from wolftools.workspace.paths import Workspace


@dataclass(frozen=True)
class Health:
    ok: bool  # The model can be used now.
    message: str
    fix: str | None = None  # With `ok`, advice.


def check_model(workspace: Workspace) -> Health:
    """Check the configured model, or the one that first use would choose."""
    try:
        name, origin = workspace.config.model, ""
        if name is None:
            choice = choose(workspace, Control())
            name, origin = choice.model, f" (it will be chosen on first use, as {choice.reason})"
        model = resolve(workspace, name)
        for each in (model, *(resolve(workspace, other) for other in workspace.config.fallback)):
            quirks.known(each)
            price_of(each)
        try:
            state = _probe(workspace, model)
        except CallFailed as failure:
            problem = workspace.secrets.redact(f"{model}: {failure.problem}")
            return Health(False, problem, failure.fix or remedy(workspace, model, failure))
        return Health(True, f"{model} {state}{origin}", _advice(workspace, model))
    except WolfError as error:
        redact = workspace.secrets.redact
        return Health(False, redact(error.problem), redact(error.fix) or f"correct {workspace.config_file}")


def remedy(workspace: Workspace, model: Model, failure: CallFailed) -> str:
    entry = f"under providers.{model.provider} in {workspace.config_file}"
    if model.program:
        return f"correct {model.program}"
    if model.api == "ollama" and failure.kind in ("unreachable", "missing"):
        return f"run: ollama pull {model.name}" if failure.kind == "missing" else "start it with: ollama serve"
    variable = model.settings.api_key_env
    in_variable = variable and not model.settings.api_key
    return {
        "key": f"check {variable} in the environment or {workspace.secrets_file}"
        if in_variable
        else f'check "api_key_env" or "api_key" {entry}',
        "quota": f'add credit with the provider, or list another model under "fallback" in {workspace.config_file}',
        "blocked": "put it in other words, or try another model",
        "busy": "try again later",
        "missing": f'check the name of the model, and "base_url" {entry}',
        "unreachable": f'check that it is running, and "base_url" {entry}',
        "stalled": f'if it is only slow, raise "timeout" {entry}',
    }.get(failure.kind, "")


def _probe(workspace: Workspace, model: Model) -> str:
    if model.api == EMBEDDED:
        weights.require_extra()
        return "is ready" if weights.on_disk(model.name) else "will be fetched on first use"
    if model.api == PROGRAM:
        api_key(workspace, model)
        return f"is served by {model.program}"
    if model.provider == "openrouter":  # Its list of models is open to any key.
        ask_about(workspace, model, "/key")
    served = served_models(workspace, model)
    if model.api == "ollama":
        if not is_among(model, served or []):
            raise CallFailed("missing", "Ollama does not have this model")
        return "is ready"
    # A server with one model, as llama-server is, answers to any name.
    if served and (len(served) > 1 or model.provider in PRESETS) and not is_among(model, served):
        near = ", ".join(get_close_matches(model.name, served, 3, 0))
        raise CallFailed("missing", f"the provider does not list this model; the nearest that it lists are {near}")
    return "is reachable"


def _advice(workspace: Workspace, model: Model) -> str | None:
    variable = model.settings.api_key_env
    if variable and os.environ.get(variable) and variable not in workspace.secrets.stored:
        return f"{variable} is set in this shell only; for timers and services, run: wolf-config key {variable}"
    for each in (model, *(resolve(workspace, other) for other in workspace.config.fallback)):
        if each.listing.retired:
            return f"{each} is retired, or soon will be; name another in {workspace.config_file}"
    return None
