"""A cloud SDK trading its credentials for a token: never stored, and not needed for a replay.

Where the provider is not asked, the token is a placeholder, which replays but cannot record.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from lsproxy import services
from lsproxy.engine import relay
from lsproxy.engine.exchange import Exchange
from lsproxy.engine.upstream import Unreachable
from lsproxy.engine.worker import Worker
from lsproxy.routing import placeholders
from lsproxy.services import PLACEHOLDER

_NEVER = "2999-01-01T00:00:00Z"
# Not `authorization_code`, which is a person signing in to the app under test.
_GRANT = (
    rb"grant_?[tT]ype\W{1,8}[\w%:-]{0,60}"
    rb"(refresh_token|client_credentials|jwt-bearer|token-exchange)"
)
_AWS_ACTION = rb"Action=(AssumeRole\w*|GetSessionToken)"


def _oauth(_: Exchange) -> str:
    return json.dumps({"access_token": PLACEHOLDER, "token_type": "Bearer", "expires_in": 3600})


def _impersonated(_: Exchange) -> str:
    return json.dumps({"accessToken": PLACEHOLDER, "expireTime": _NEVER})


def _endpoints(exchange: Exchange) -> str:
    tenant = f"https://{exchange.host}/{exchange.path.split('/')[1]}"
    return json.dumps(
        {
            "issuer": f"{tenant}/v2.0",
            "authorization_endpoint": f"{tenant}/oauth2/v2.0/authorize",
            "token_endpoint": f"{tenant}/oauth2/v2.0/token",
        }
    )


def _role(exchange: Exchange) -> str:
    action = re.findall(_AWS_ACTION, exchange.body)[0].decode()
    fields = dict.fromkeys(("AccessKeyId", "SecretAccessKey", "SessionToken"), PLACEHOLDER)
    text = "".join(f"<{k}>{v}</{k}>" for k, v in (fields | {"Expiration": _NEVER}).items())
    for name in ("Credentials", f"{action}Result", f"{action}Response"):
        text = f"<{name}>{text}</{name}>"
    return text


@dataclass(frozen=True)
class Step:
    key: str  # the variable that stands for these credentials
    address: str
    body: bytes
    answer: Callable[[Exchange], str]
    media_type: str = "application/json"


_STEPS = (
    Step(
        services.GOOGLE_FILE,
        r"(oauth2|sts|www)\.googleapis\.com(/v1|/oauth2/v4)?/token",
        _GRANT,
        _oauth,
    ),
    Step(
        services.GOOGLE_FILE,
        r"iamcredentials\.googleapis\.com/.+:generateAccessToken",
        b"",
        _impersonated,
    ),
    Step("AWS_ACCESS_KEY_ID", r"sts[\w.-]*\.amazonaws\.com/", _AWS_ACTION, _role, "text/xml"),
    Step(
        "AZURE_CLIENT_SECRET",
        r"login\.microsoftonline\.com/[^/]+/v2\.0/\.well-known/openid-configuration",
        b"",
        _endpoints,
    ),
    Step(
        "AZURE_CLIENT_SECRET",
        r"login\.microsoftonline\.com/[^/]+/oauth2/v2\.0/token",
        _GRANT,
        _oauth,
    ),
)
_ADDRESSES = re.compile("|".join(f"(?P<_{n}>{step.address})" for n, step in enumerate(_STEPS)))


def step_of(exchange: Exchange) -> Step | None:
    if not (match := _ADDRESSES.fullmatch(exchange.host + exchange.path)):
        return None
    step = _STEPS[int(str(match.lastgroup)[1:])]
    return step if re.search(step.body, exchange.body) else None


async def serve(worker: Worker, exchange: Exchange, step: Step) -> None:
    """A project that has recorded nothing with this cloud signs in for something else, and is
    left to it."""
    scope = worker.scope
    recorded = not set(placeholders.aliases(step.key)).isdisjoint(
        placeholders.recorded(worker.settings)
    )
    blocked = scope.scope.get("block_network", worker.settings.block_network)
    sent = f"{exchange.target}{exchange.pairs}".encode() + exchange.body
    offline = scope.playback.mode == "replay" and (recorded or blocked)
    if not offline and PLACEHOLDER.encode() not in sent:
        may_fail = recorded and scope.playback.mode == "auto"
        if not (trouble := await _ask_provider(worker, exchange, may_fail)):
            return None
        if not may_fail:
            worker.run.note(trouble)
            return exchange.abort()
        worker.run.note(f"Signing in failed, so calls can be replayed but not recorded. {trouble}")
    return exchange.respond(
        200, [("content-type", step.media_type)], step.answer(exchange).encode()
    )


async def _ask_provider(worker: Worker, exchange: Exchange, hide_refusal: bool) -> str:
    """What went wrong, or "" once the client has the provider's answer."""
    import httpx

    headers = [p for p in relay.onward_headers(exchange) if p[0].lower() != "accept-encoding"]
    try:
        response = await worker.upstream.send(exchange, headers)
        try:
            body = await response.aread()
        finally:
            await worker.upstream.release(response)
    except Unreachable as error:
        return worker.redactor.text(str(error))
    except (httpx.HTTPError, OSError):
        return f"{exchange.host} broke the connection."
    if response.is_error and hide_refusal:
        return f"{exchange.host} answered {response.status_code}."
    media_type = response.headers.get("content-type", "application/json")
    exchange.respond(response.status_code, [("content-type", media_type)], body)
    return ""
