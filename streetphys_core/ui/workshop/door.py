"""The one way into the guests' app."""

import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

GUEST_COOKIE = "streetphys_guest"

_NEEDED = re.compile(
    r"|favicon\.png|_stcore/(stream|health|host-config)|(static(/[\w-]+)+|media/\w+)(\.[\w-]+)+"
)
_COOKIE_S = 7 * 24 * 3600


@dataclass(frozen=True)
class Door:
    """Lets through only requests that begin with the secret and ask for something that the page needs.

    So Streamlit's uploads, metrics and deep links are closed even to those who have the link.
    """

    app: ASGIApp
    secret: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        given, _, rest = scope["path"][1:].partition("/")
        if not (
            secrets.compare_digest(given.encode(errors="replace"), self.secret.encode())
            and _NEEDED.fullmatch(rest)
            and scope.get("method", "GET") == "GET"
        ):
            refuse = WebSocketClose() if scope["type"] == "websocket" else Response(status_code=404)
            return await refuse(scope, receive, send)

        async def with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{GUEST_COOKIE}={secrets.token_hex(16)}; Max-Age={_COOKIE_S}; Path=/; HttpOnly"
                MutableHeaders(scope=message).append("Set-Cookie", f"{cookie}; SameSite=Lax")
            await send(message)

        arriving = not rest and GUEST_COOKIE not in HTTPConnection(scope).cookies
        return await self.app(scope, receive, with_cookie if arriving else send)
