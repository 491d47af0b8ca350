"""Speech as text, by the command or the OpenAI-compatible endpoint that `transcribe` names."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wolftools.base.documents.reading import audio_suffix
from wolftools.base.errors import WolfError
from wolftools.base.http import TRUST_IT, httpx, new_client
from wolftools.base.text import one_line
from wolftools.workspace.passwords import run_command
from wolftools.workspace.paths import Workspace

NOT_SET = (
    "nothing is set up to transcribe speech; name a program with: wolf-config set transcribe.command 'PROGRAM \"$1\"', "
    "or an OpenAI-compatible server with: wolf-config set transcribe.url URL"
)
MODEL_BY_HOST = {
    "api.openai.com": "gpt-transcribe",
    "api.groq.com": "whisper-large-v3-turbo",
    "api.mistral.ai": "voxtral-mini-latest",
}


def usual_model(url: str) -> str:
    """Servers of one's own answer to whisper-1, which OpenAI itself retires."""
    return next((model for host, model in MODEL_BY_HOST.items() if f"://{host}/" in f"{url}/"), "whisper-1")


def transcribe(workspace: Workspace, name: str, data: bytes) -> str:
    settings, file_name = workspace.config.transcribe, f"speech{audio_suffix(name, data) or '.ogg'}"
    if not (settings.command or settings.url):
        raise WolfError(NOT_SET, code="not_set_up")
    try:
        text = (_by_command if settings.command else _by_endpoint)(workspace, file_name, data).strip()
    except WolfError as error:
        raise WolfError(workspace.secrets.redact(str(error))) from None
    if not text:
        raise WolfError("no words were heard in it", fix="record it again, or type it")
    return text


def ask_endpoint(workspace: Workspace, method: str, path: str, **request: Any) -> httpx.Response:
    """Raises if the server cannot be reached, or refuses the key."""
    settings = workspace.config.transcribe
    url = f"{settings.url.rstrip('/').removesuffix('/audio/transcriptions')}/{path}"
    key = workspace.secrets.get(settings.api_key_env)
    try:
        with new_client(url, headers={"Authorization": f"Bearer {key}"} if key else {}) as client:
            response = client.request(method, url, timeout=httpx.Timeout(settings.timeout, connect=10), **request)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise WolfError(f"the transcriber's certificate is not trusted ({error})", fix=TRUST_IT) from None
        raise WolfError(
            f"the transcriber cannot be reached ({type(error).__name__})", fix='check "transcribe.url"'
        ) from None
    if response.has_redirect_location:
        place = response.headers["location"].partition("?")[0]
        raise WolfError(f"the transcriber redirects to {one_line(place, 200)}", fix='correct "transcribe.url"')
    if response.status_code in (401, 403):
        remedy = f"store its key with: wolf-config key {settings.api_key_env}"
        raise WolfError(f"the transcriber answered {response.status_code}", fix=remedy)
    return response


def _by_command(workspace: Workspace, file_name: str, data: bytes) -> str:
    settings = workspace.config.transcribe
    line = settings.command if re.search(r"\$\{?[1@]", settings.command) else f'{settings.command} "$1"'
    with TemporaryDirectory() as folder:  # Whatever the program writes beside its input goes too.
        (path := Path(folder, file_name)).write_bytes(data)
        printed = run_command(workspace, "transcribe.command", line, str(path), seconds=settings.timeout)
    return printed.decode(errors="replace")


def _by_endpoint(workspace: Workspace, file_name: str, data: bytes) -> str:
    settings = workspace.config.transcribe
    form = {"model": settings.model or usual_model(settings.url)} | (
        {"language": settings.language} if settings.language else {}
    )
    response = ask_endpoint(workspace, "POST", "audio/transcriptions", data=form, files={"file": (file_name, data)})
    try:
        if response.is_success and isinstance(text := response.json()["text"], str):
            return text
    except (ValueError, KeyError, TypeError):
        pass
    said = f"{response.status_code} with no text ({one_line(workspace.secrets.redact(response.text), 200)})"
    raise WolfError(f"the transcriber answered {said}", fix='check "transcribe.url" and "transcribe.model"')
