"""GET / is the page, POST /guess takes a picture's bytes, and there is nothing else."""

import base64
import hashlib
import io
import json
import os
import re
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any

import numpy as np
from PIL import Image

from hpo.core.errors import InputError
from hpo.data.images.features import BlankImageError, ImageFeatures
from hpo.data.images.pictures import open_picture
from hpo.model.model import Model

MAX_UPLOAD = 20_000_000
PAGE = (
    files(__package__)
    .joinpath("page.html")
    .read_text(encoding="utf-8")
    .replace("{{MAX_UPLOAD}}", str(MAX_UPLOAD))
)


def _only_inline(tag: str) -> str:
    """The security policy that allows the page's own script or style, and no other."""
    digest = hashlib.sha256(re.split(f"</?{tag}>", PAGE)[1].encode()).digest()
    return f"{tag}-src 'sha256-{base64.b64encode(digest).decode()}'"


_POLICY = (
    f"default-src 'none'; {_only_inline('script')}; {_only_inline('style')}; "
    "img-src data:; connect-src 'self'; frame-ancestors 'none'"
)


def guess(model: Model, picture: bytes) -> dict[str, Any]:
    """The three best guesses, the model's prediction first, and the prepared image."""
    assert model.calibration is not None and model.classes is not None
    images = [open_picture(picture)]
    try:
        probabilities = model.predict_proba(images)[0]
    except BlankImageError:
        raise InputError("No ink stands out. Give one clear character, with a margin.") from None
    best = np.argsort(-probabilities * model.calibration.class_weights, kind="stable")[:3]
    prepared, png = model.encoder.prepare(images)[0], io.BytesIO()
    Image.fromarray((255 * (1 - prepared.clip(0, 1))).round().astype(np.uint8)).save(png, "PNG")
    return {
        "guesses": [
            {"label": str(model.classes[code]), "probability": float(probabilities[code])}
            for code in best
        ],
        "prepared": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}",
    }


class PadServer(ThreadingHTTPServer):
    allow_reuse_address = os.name != "nt"  # on Windows it would let a busy port be bound again

    def __init__(self, model: Model, port: int = 0) -> None:
        if not isinstance(model.encoder, ImageFeatures) or model.classes is None:
            raise InputError(
                "This model does not classify images, so it cannot read a drawing. Tune one with "
                "--features, such as: hpo tune sklearn:digits --features hog --out run"
            )
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(
                f"Port {port} cannot be used: {error.strerror}. Give another --port, or none."
            ) from None
        self.model, self.url = model, f"http://127.0.0.1:{self.server_port}/"
        suffix = "" if self.server_port == 80 else f":{self.server_port}"
        self.hosts = (f"127.0.0.1{suffix}", f"localhost{suffix}")
        self.one_at_a_time = threading.Lock()  # a decoded photo can take hundreds of megabytes


class _Handler(BaseHTTPRequestHandler):
    server: PadServer
    timeout = 30

    def do_GET(self) -> None:
        if self._admitted("/"):
            self._send(HTTPStatus.OK, "text/html; charset=utf-8", PAGE)

    def do_POST(self) -> None:
        if not self._admitted("/guess"):
            return
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,18}", length):
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "Send the picture with its Content-Length.")
        elif int(length) > MAX_UPLOAD:
            limit = f"The picture is larger than {MAX_UPLOAD // 10**6} MB. Crop or shrink it."
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, limit)
        else:
            self._answer(self.rfile.read(int(length)))

    def _answer(self, picture: bytes) -> None:
        try:
            with self.server.one_at_a_time:
                answer = guess(self.server.model, picture)
        except InputError as error:
            self._refuse(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        else:
            self._send(HTTPStatus.OK, "application/json", json.dumps(answer))

    def _admitted(self, path: str) -> bool:
        """Another site gives itself away by its Origin or, if it rebinds its name, by the Host."""
        host = self.headers.get("Host", "").lower()
        own = f"http://{host}"
        if host not in self.server.hosts or self.headers.get("Origin", own) != own:
            self._refuse(HTTPStatus.FORBIDDEN, f"The pad answers only {self.server.url}")
        elif self.path.partition("?")[0] != path:
            self._refuse(HTTPStatus.NOT_FOUND, f"The pad is at {self.server.url}")
        else:
            return True
        return False

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, "application/json", json.dumps({"error": message}))

    def _send(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # the tab was closed
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each stroke would bury the pad's address."""
