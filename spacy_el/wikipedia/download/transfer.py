"""HTTP transfers that resume, check what arrived, and retry a bounded number of times."""

import gzip
import hashlib
import logging
import os
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt
from tqdm import tqdm
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from spacy_el import __version__
from spacy_el.errors import UserError
from spacy_el.wikipedia.dump.dump_files import UNFINISHED_SUFFIX

# In a row, with no new bytes between them.
MAX_ATTEMPTS = 6
MAX_WAIT_SECONDS = 900
MAX_LISTING_SIZE = 32 << 20
_TIMEOUT_SECONDS = 60
_BLOCK_SIZE = 1 << 16
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}
_ASK_FOR_CONTACT = " Wikimedia asks for a way to reach you: pass --contact with an email address."

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RemoteFile:
    """A file without a published checksum is gzip, which holds its own."""

    # On the server, below the mirror's address.
    folder: str
    name: str
    size: int
    sha1: str = ""
    sha256: str = ""


class NotFound(UserError):
    """The server has no such file."""


class _Transient(Exception):
    def __init__(self, cause: str, wait: float = 0, advice: str = "") -> None:
        super().__init__(cause)
        self.wait = wait
        self.advice = advice


def unfinished_path(path: Path) -> Path:
    return path.with_name(path.name + UNFINISHED_SUFFIX)


class Client:
    def __init__(self, contact: str | None = None, *, sleep: Callable[[float], None] = time.sleep) -> None:
        if contact and not (contact.isascii() and contact.isprintable()):
            raise UserError(f"--contact {contact!r} cannot go in a header. Give an email address or a URL.")
        self._contact_advice = "" if contact else _ASK_FOR_CONTACT
        about = "; ".join(filter(None, ["downloads dumps to train an entity linker for spaCy", contact]))
        self._session = requests.Session()
        # Offsets and checksums refer to the stored bytes, so the server must not encode them again.
        self._session.headers.update(
            {"User-Agent": f"spacy-el/{__version__} ({about})", "Accept-Encoding": "identity"}
        )
        # Each function that it calls takes the URL first.
        self._retrying = Retrying(
            sleep=sleep,
            retry=retry_if_exception_type((_Transient, requests.RequestException)),
            stop=stop_after_attempt(MAX_ATTEMPTS),
            wait=lambda state: max(2 ** (state.attempt_number - 1), _failure(state).wait),
            before_sleep=_announce_retry,
            retry_error_callback=_give_up,
        )

    def text(self, url: str) -> str:
        """A listing or a status file, and "" where the server has none."""
        try:
            return self._retrying(self._text, url)
        except NotFound:
            return ""

    def size(self, url: str) -> int:
        length = self._retrying(self._request, url, "HEAD").headers.get("Content-Length", "")
        if not length.isdecimal():
            raise UserError(f"The server does not tell the size of {url}. Use another --mirror.")
        return int(length)

    def fetch(self, url: str, file: RemoteFile, folder: Path) -> None:
        """The file gets its name only once its checksum has passed."""
        path = folder / file.name
        unfinished = unfinished_path(path)
        unfinished.touch()
        # The second round starts from nothing, in case the bytes kept from earlier were the bad ones.
        for _ in range(2):
            while unfinished.stat().st_size < file.size:
                self._retrying(self._extend, url, file, unfinished)
            if _is_intact(unfinished, file):
                unfinished.replace(path)
                return
            unfinished.write_bytes(b"")
        raise UserError(
            f"{url} arrived twice with the wrong checksum. Try again later, or use another --mirror."
        )

    def _text(self, url: str) -> str:
        body = bytearray()
        with self._request(url) as response:
            for block in response.iter_content(_BLOCK_SIZE):
                body += block
                if len(body) > MAX_LISTING_SIZE:
                    raise UserError(f"{url} is too large to be a listing of dumps. Check --mirror.")
        return body.decode(errors="replace")

    def _extend(self, url: str, file: RemoteFile, unfinished: Path) -> None:
        """One request. It has failed only if it brings no new bytes."""
        n_before = unfinished.stat().st_size
        wanted = {"Range": f"bytes={n_before}-"} if n_before else {}
        with self._request(url, headers=wanted) as response, unfinished.open("r+b") as stored:
            # A server that ignores the range sends the file from its start.
            is_resumed = response.headers.get("Content-Range", "").startswith(f"bytes {n_before}-")
            start = stored.seek(n_before if is_resumed else 0)
            bar = tqdm(None, file.name, file.size, initial=start, unit="B", unit_scale=True, disable=None)
            with bar, suppress(requests.RequestException):
                for block in response.iter_content(_BLOCK_SIZE):
                    bar.update(stored.write(block))
                    if stored.tell() > file.size:
                        break
            if stored.tell() <= n_before:
                raise _Transient(f"the transfer stopped at byte {stored.tell():,} of {file.size:,}")

    def _request(
        self, url: str, method: str = "GET", headers: dict[str, str] | None = None
    ) -> requests.Response:
        response = self._session.request(
            method, url, headers=headers, stream=method == "GET", timeout=_TIMEOUT_SECONDS
        )
        if response.ok:
            return response
        response.close()
        code = response.status_code
        status = f"HTTP {code} {response.reason}"
        advice = self._contact_advice if code in (403, 429) else ""
        if code == 404:
            raise NotFound(f"{url} does not exist: old dumps are deleted. Download into a new folder.")
        if code not in _TRANSIENT_STATUSES:
            raise UserError(f"{url} was refused ({status}). Try another --mirror.{advice}")
        if (wait := _retry_after(response)) > MAX_WAIT_SECONDS:
            raise UserError(
                f"{url} is busy ({status}), and asks for a wait of {wait:,.0f} seconds. "
                f"Run the command again after that: it resumes.{advice}"
            )
        raise _Transient(status, wait, advice)


def _is_intact(path: Path, file: RemoteFile) -> bool:
    if checksum := file.sha256 or file.sha1:
        with path.open("rb") as stored:
            return hashlib.file_digest(stored, "sha256" if file.sha256 else "sha1").hexdigest() == checksum
    try:
        with gzip.open(path) as unpacked:
            return unpacked.seek(0, os.SEEK_END) > 0
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False


def _failure(state: RetryCallState) -> _Transient:
    error = state.outcome and state.outcome.exception()
    return error if isinstance(error, _Transient) else _Transient(type(error).__name__)


def _announce_retry(state: RetryCallState) -> None:
    failure = _failure(state)
    _logger.warning(
        "%s: %s. Trying again in %.0f seconds.%s",
        state.args[0],
        failure,
        state.upcoming_sleep,
        failure.advice,
    )


def _give_up(state: RetryCallState) -> NoReturn:
    failure = _failure(state)
    raise UserError(
        f"{state.args[0]} failed {state.attempt_number} times in a row ({failure}). "
        f"Check the network, and run the command again: it resumes.{failure.advice}"
    )


def _retry_after(response: requests.Response) -> float:
    value = response.headers.get("Retry-After", "0").strip()
    try:
        # urllib3 reads the form with a date, but would cap a long wait.
        return int(value) if value.isdecimal() else Retry().parse_retry_after(value)
    except (InvalidHeader, ValueError):
        return 0
