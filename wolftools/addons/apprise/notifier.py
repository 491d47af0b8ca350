"""The Apprise integration. Its URLs are keys, so none is ever shown."""

import re
from typing import Any

from wolftools.api import Integration, Outgoing, Refused
from wolftools.base.errors import WolfError, missing_extra

VARIABLE = "APPRISE_URLS"
SECONDS = 120


class Apprise(Integration):
    """An address is a name: `work` stands for the URLs in APPRISE_URLS_WORK."""

    def problem(self) -> str | None:
        named = (name for name in self._workspace.secrets.stored if name.startswith(f"{VARIABLE}_"))
        try:
            for variable in (VARIABLE, *named):
                self._services(variable)
        except WolfError as error:
            return str(error)
        return None

    def send(self, message: Outgoing) -> None:
        if message.address and not re.fullmatch(r"[A-Za-z0-9_-]{1,60}", message.address):
            raise Refused(f"{self.name} takes a name and no URL; write {self.name}:work for {VARIABLE}_WORK")
        variable = f"{VARIABLE}_{message.address.upper().replace('-', '_')}" if message.address else VARIABLE
        services = self._services(variable)
        for place, service in message.unsent(list(enumerate(services, 1))):
            _notify(service, message, f"URL {place} of {variable}")

    def _services(self, variable: str) -> list[Any]:
        try:
            import apprise
            from apprise.utils.parse import parse_urls
        except ImportError:
            raise missing_extra("apprise", f"{self.name}: sending") from None
        remedy = f"set it with: wolf-config key {variable}"
        if not (urls := parse_urls(self.secret(variable) or "")):
            raise WolfError(f"{self.name} has no URL in {variable}; {remedy}")
        asset = apprise.AppriseAsset(app_id="wolftools", app_desc="wolftools", image_url_mask="", image_url_logo="")
        services = []
        for place, url in enumerate(urls, 1):
            if (service := apprise.Apprise.instantiate(url, asset=asset)) is None:
                raise WolfError(f"URL {place} of {variable} is not one that Apprise can use; {remedy}")
            if "overflow=" not in url:  # Or else the service would cut a long message, or refuse it.
                service.overflow_mode = apprise.OverflowMode.SPLIT
            services.append(service)
        return services


def _notify(service: Any, message: Outgoing, which: str) -> None:
    import apprise
    from apprise.attachment.file import AttachFile

    lines = [message.text.encode(errors="replace").decode()]
    if message.approval:
        lines.append(f"Answer with: wolf-tool approve {message.approval}")
    files = [AttachFile(str(path)) for path in message.files] if service.attachment_support else []
    lines += [f"({path.name} cannot be sent this way.)" for path in message.files if not files]
    # As plain text, which Apprise escapes for a service that reads markup.
    result = apprise.Apprise(service).notify(
        "\n".join(lines).strip(), body_format=apprise.NotifyFormat.TEXT, attach=files or None, timeout=SECONDS
    )
    if not result:  # Its log may quote any part of the URL, so only the status is taken from it.
        status = re.search(r"error=(\d{3})\b", " ".join(str(entry.message) for entry in result.logs()))
        what = f"answered {status[1]}" if status else "did not take the message"
        raise WolfError(f"{service.service_name} ({which}) {what}; try that URL with: apprise -vv -b test URL")
