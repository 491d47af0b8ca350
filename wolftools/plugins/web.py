"""The `web` capability: fetching a page, and searching through the service that the config names under `web.search`."""

import os
import re
from typing import Any

from wolftools.api import ToolError, current_call
from wolftools.base.documents.html import html_to_text
from wolftools.base.documents.reading import is_packed, read_document
from wolftools.base.errors import WolfError
from wolftools.base.http import USER_AGENT, httpx, new_client
from wolftools.tools.pages import PrivateAddress, fetch_page

__all__ = ["web_fetch", "web_search"]

SECONDS = 20
MAX_RESULTS = 20
HOSTED = {
    "brave": ("https://api.search.brave.com/res/v1/web/search", "BRAVE_API_KEY"),
    "tavily": ("https://api.tavily.com/search", "TAVILY_API_KEY"),
}


def web_fetch(url: str) -> str:
    try:
        page = fetch_page(url, approved=current_call().approved)
        if is_packed(page.body) and not page.failure:
            return read_document(page.url.path.rpartition("/")[2] or page.url.host, page.body).with_flaw
    except PrivateAddress as error:
        raise ToolError(f"{error.problem} which needs the owner's approval", denied=True) from None
    except WolfError as error:
        raise ToolError(error.problem) from None
    may_be_text = not page.media_type or re.search("^text/|json|xml|javascript|yaml", page.media_type)
    text = page.text() if may_be_text else None
    if text is None:
        raise ToolError(f"it is {page.media_type or 'a file'} of {len(page.body)} bytes, not text")
    if page.failure:
        raise ToolError(f"{page.failure}\n{text[:500]}")
    return text


def web_search(query: str, limit: int = 5) -> str:
    call = current_call()
    url = str(call.setting("web.search.url") or "")
    service = str(call.setting("web.search.service") or "searxng").lower()
    limit = min(max(limit, 1), MAX_RESULTS)
    if not (service in HOSTED or (service == "searxng" and url)):
        raise ToolError(
            f"no search service is set up. In {call.workspace}/brain/config.json, add "
            '"web": {"search": {"service": "tavily"}}, which needs no key and sends queries to api.tavily.com; '
            'or "brave", with a key; or {"service": "searxng", "url": "http://…"}'
        )
    try:
        results = _results(service, _send(_request(service, url, query, limit)))
        found = [_describe(result) for result in results[:limit]]
    except httpx.HTTPStatusError as error:
        raise ToolError(_refusal(service, error.response)) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ToolError(f"{service} could not be reached: {str(error) or type(error).__name__}") from None
    except (ValueError, TypeError, KeyError, AttributeError):
        raise ToolError(f"{service} did not answer with search results; check web.search.url") from None
    return "\n\n".join(found) or "no results"


def _refusal(service: str, response: httpx.Response) -> str:
    """In our words: a service's own may tell an agent how to sign up or pay."""
    status = response.status_code
    if response.has_redirect_location:
        cause = "it has moved, or wants a login; the owner can correct web.search.url"
    elif "X-Tavily-Access-Mode" in response.request.headers and status in (401, 402, 403, 429, 432, 433):
        cause = "it allows no more searches without a key for now; try later, or the owner can run: "
        cause += "wolf-config key TAVILY_API_KEY"
    elif status == 429:
        cause = "its rate limit or quota is reached; search less often, or try later"
    elif status in (402, 432, 433):  # The last two are Tavily's.
        cause = "the plan's searches are used up; the owner can raise its limit"
    elif status >= 500:
        cause = "it is out of order; try later"
    elif status == 403 and service == "searxng":
        cause = "its JSON format may be off; add json to search.formats in its settings.yml"
    elif status in (400, 414, 422) and not re.search("token|key", response.text, re.IGNORECASE):
        cause = "it did not take the query, which may be empty or too long"
    else:
        cause = "check its key and URL"
    return f"{service} answered HTTP {status}: {cause}"


def _request(service: str, url: str, query: str, limit: int) -> httpx.Request:
    if service == "searxng":
        endpoint = url.rstrip("/").removesuffix("/search") + "/search"
        return httpx.Request("GET", endpoint, params={"q": query, "format": "json"})
    usual_url, variable = HOSTED[service]
    key = os.environ.get(variable)
    if service == "brave":
        if not key:
            raise ToolError(f"{service} needs a key; add {variable}=… to {current_call().workspace}/secrets.env")
        headers = {"X-Subscription-Token": key, "Accept": "application/json"}
        return httpx.Request("GET", url or usual_url, params={"q": query, "count": limit}, headers=headers)
    headers = {"Authorization": f"Bearer {key}"} if key else {"X-Tavily-Access-Mode": "keyless"}
    return httpx.Request("POST", url or usual_url, json={"query": query, "max_results": limit}, headers=headers)


def _send(request: httpx.Request) -> Any:
    # A plain address is a local one, which a proxy must not capture.
    with new_client(str(request.url), direct=request.url.scheme != "https") as client:
        request.headers["User-Agent"] = USER_AGENT
        request.extensions["timeout"] = httpx.Timeout(SECONDS).as_dict()
        return client.send(request).raise_for_status().json()


def _results(service: str, answer: Any) -> Any:
    return answer.get("web", {}).get("results", []) if service == "brave" else answer["results"]


def _describe(result: Any) -> str:
    title, summary = result.get("title") or "", result.get("content") or result.get("description") or ""
    return f"{html_to_text(title, '')}\n{result['url']}\n{html_to_text(summary, '')}".strip()
