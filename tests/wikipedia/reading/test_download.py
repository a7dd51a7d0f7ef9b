import gzip
import hashlib
import json
import threading
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from typer.testing import CliRunner

from spacy_el.cli.app import app
from spacy_el.errors import UserError
from spacy_el.wikipedia.download.dumps import download_dump
from spacy_el.wikipedia.download.mirror import Dump, Mirror
from spacy_el.wikipedia.download.transfer import MAX_ATTEMPTS, Client
from spacy_el.wikipedia.dump.dump_files import find_files

ARTICLES = "xxwiki-20250101-pages-articles-multistream.xml.bz2"
PROPERTIES = "xxwiki-20250101-page_props.sql.gz"
TABLES = ["xxwiki-20250101-page.sql.gz", PROPERTIES, "xxwiki-20250101-redirect.sql.gz"]
CLICKS = "clickstream-xxwiki-2024-11.tsv.gz"
PARTS = ["xxwiki-2025-02-01-p1p9.xml.bz2", "xxwiki-2025-02-01-p10p99.xml.bz2"]
BODY = bytes(range(256)) * 1024
GZIPPED = gzip.compress(BODY, 0)


class Loopback(HTTPServer):
    """Serves Wikimedia's layout on loopback. `faults` holds what the next requests for a file meet."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies = {"/xxwiki/": b'<a href="../">../</a><a href="latest/">latest/</a>'}
        self.faults: dict[str, list[str]] = defaultdict(list)
        self.requests: list[tuple[str, str | None]] = []
        self.agents: set[str] = set()
        self.waits: list[float] = []

    def publish(self, date: str, status: str = "done", properties: str = PROPERTIES) -> None:
        names = {
            "articlesmultistreamdump": [ARTICLES, ARTICLES.replace(".xml", "-index.txt")],
            "pagepropstable": [properties],
            "pagetable": TABLES[:1],
            "redirecttable": TABLES[2:],
        }
        jobs: dict[str, dict] = {job: {"status": "done", "files": {}} for job in names}
        jobs["articlesmultistreamdump"]["status"] = status
        for job, listed in names.items():
            for name in (name.replace("20250101", date) for name in listed):
                self.bodies[url := f"/xxwiki/{date}/{name}"] = BODY
                jobs[job]["files"][name] = {
                    "size": len(BODY),
                    "url": url,
                    "sha1": hashlib.sha1(BODY).hexdigest(),
                }
        self.bodies[f"/xxwiki/{date}/dumpstatus.json"] = json.dumps({"jobs": jobs, "version": "0.8"}).encode()
        self.bodies["/xxwiki/"] += f'<a href="{date}/">{date}/</a>'.encode()

    def put(self, path: str, body: bytes) -> None:
        """Serve a file, and list it in the folders above it."""
        self.bodies[path] = body
        while path := path.rstrip("/"):
            path, _, name = path.rpartition("/")
            self.bodies[f"{path}/"] = self.bodies.get(f"{path}/", b"") + f'<a href="{name}">'.encode()

    def export(self, day: str, *, is_complete: bool = True) -> None:
        folder = f"/other/mediawiki_content_current/xxwiki/{day}/xml/bzip2"
        names = [name.replace("2025-02-01", day) for name in PARTS]
        for name in names:
            self.put(f"{folder}/{name}", BODY)
        if is_complete:
            lines = [f"{hashlib.sha256(BODY).hexdigest()}  {name}\n" for name in names]
            self.put(f"{folder}/SHA256SUMS", "".join(lines).encode())

    def download(self, folder: Path, wiki: str = "xxwiki", **options) -> Dump:
        return download_dump(wiki, folder, Mirror(Client(sleep=self.waits.append), self.url), **options)

    def ranges(self, name: str) -> list[str | None]:
        return [asked for requested, asked in self.requests if requested == name]


class Handler(BaseHTTPRequestHandler):
    server: Loopback

    def do_HEAD(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.server.bodies[self.path])))
        self.end_headers()

    def do_GET(self) -> None:
        name = self.path.rpartition("/")[2]
        self.server.requests.append((name, self.headers["Range"]))
        self.server.agents.add(self.headers["User-Agent"])
        fault = self.server.faults[name].pop(0) if self.server.faults[name] else ""
        status, _, wait = fault.partition(" ")
        body, headers = self.server.bodies.get(self.path), {}
        if body is None or status.isdigit():
            status, body, headers = status or "404", b"", {"Retry-After": wait} if wait else {}
        elif self.headers["Range"] and fault != "no-ranges":
            start = int(self.headers["Range"][6:-1])
            headers = {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}
            status, body = "206", body[start:]
        else:
            status = "200"
        self.send_response(int(status))
        for header in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(
            {"cut": body[: 1 << 16], "stall": b"", "garble": body[:99] + body[99:-99][::-1] + body[-99:]}.get(
                fault, body
            )
        )

    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture
def mirror(monkeypatch: pytest.MonkeyPatch) -> Iterator[Loopback]:
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Loopback() as server:
        server.publish("20250101")
        server.put(f"/other/clickstream/2024-11/{CLICKS}", GZIPPED)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_command_takes_the_newest_finished_date(mirror: Loopback, tmp_path: Path) -> None:
    mirror.publish("20241220")
    mirror.publish("20250120", "in-progress")
    mirror.bodies["/xxwiki/"] += b'<a href="20250201/">not begun</a>'
    options = ["-o", str(tmp_path), "--mirror", mirror.url, "--contact", "me@example.org"]
    assert "xxwiki of 20250101: 2 files" in CliRunner().invoke(app, ["download", "xxwiki", *options]).output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["download.json", PROPERTIES, ARTICLES]
    assert (tmp_path / ARTICLES).read_bytes() == BODY
    (agent,) = mirror.agents
    assert agent.startswith("spacy-el/") and "me@example.org" in agent


def test_a_cut_transfer_resumes(mirror: Loopback, tmp_path: Path) -> None:
    mirror.faults[ARTICLES] = ["cut", "stall", "cut"]
    mirror.download(tmp_path)
    assert mirror.ranges(ARTICLES) == [None, "bytes=65536-", "bytes=65536-", "bytes=131072-"]
    assert (tmp_path / ARTICLES).read_bytes() == BODY


@pytest.mark.parametrize("faults", [["cut", "no-ranges"], ["garble"], ["cut", "garble"]])
def test_ignored_ranges_and_bad_bytes_are_made_good(
    mirror: Loopback, tmp_path: Path, faults: list[str]
) -> None:
    mirror.faults[ARTICLES] = faults
    mirror.download(tmp_path)
    assert (tmp_path / ARTICLES).read_bytes() == BODY


def test_retry_after_is_honoured_in_seconds_and_as_a_date(mirror: Loopback, tmp_path: Path) -> None:
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=600), usegmt=True)
    mirror.faults[ARTICLES] = ["429 17", f"503 {later}", "500"]
    mirror.download(tmp_path)
    assert mirror.waits == [17, pytest.approx(500, abs=100), 4]


def test_a_later_run_resumes_the_same_date(mirror: Loopback, tmp_path: Path) -> None:
    mirror.faults[ARTICLES] = ["cut", *["503"] * MAX_ATTEMPTS]
    with pytest.raises(UserError, match=f"failed {MAX_ATTEMPTS} times in a row .HTTP 503"):
        mirror.download(tmp_path)
    with pytest.raises(UserError, match="unfinished download"):
        find_files([tmp_path])
    mirror.publish("20250201")
    mirror.requests.clear()
    assert mirror.download(tmp_path).date == "20250101"
    assert mirror.requests == [(ARTICLES, "bytes=65536-")]
    assert find_files([tmp_path]).xml == (tmp_path / ARTICLES,)


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        (["garble"] * 2, "wrong checksum"),
        (["429 86400"], "wait of 86,400 seconds.*--contact"),
        (["403"], "--contact"),
        (["429"] * MAX_ATTEMPTS, "HTTP 429.*--contact"),
    ],
)
def test_a_failed_file_never_gets_its_name(
    mirror: Loopback, tmp_path: Path, faults: list[str], cause: str
) -> None:
    mirror.faults[ARTICLES] = faults
    with pytest.raises(UserError, match=cause):
        mirror.download(tmp_path)
    assert not (tmp_path / ARTICLES).exists()


@pytest.mark.parametrize(
    ("wiki", "date", "cause"),
    [
        ("English", None, "not the name of a wiki"),
        ("yywiki", None, "Check the wiki's name"),
        ("xxwiki", "May", "not a date"),
        ("xxwiki", "2019-01-01", "no finished dump of 20190101; its dates are: 20250101"),
    ],
)
def test_wrong_names(mirror: Loopback, tmp_path: Path, wiki: str, date: str | None, cause: str) -> None:
    with pytest.raises(UserError, match=cause):
        mirror.download(tmp_path, wiki, date=date)


def test_dumps_are_not_mixed_in_a_folder(mirror: Loopback, tmp_path: Path) -> None:
    mirror.download(tmp_path)
    with pytest.raises(UserError, match="holds xxwiki of 20250101"):
        mirror.download(tmp_path, date="20250201")
    with pytest.raises(UserError, match="its articles"):
        mirror.download(tmp_path, tables=True)
    (tmp_path / "download.json").unlink()
    with pytest.raises(UserError, match="already holds"):
        mirror.download(tmp_path)


def test_a_listed_name_cannot_leave_the_folder(mirror: Loopback, tmp_path: Path) -> None:
    mirror.publish("20250201", properties="../outside.sql.gz")
    with pytest.raises(UserError, match="not a dump's status file"):
        mirror.download(tmp_path / "dump")
    assert not list(tmp_path.iterdir())


def test_tables_come_with_the_newest_clickstream_of_the_wiki(mirror: Loopback, tmp_path: Path) -> None:
    mirror.put("/other/clickstream/2024-10/clickstream-xxwiki-2024-10.tsv.gz", GZIPPED)
    mirror.put("/other/clickstream/2024-12/clickstream-yywiki-2024-12.tsv.gz", GZIPPED)
    mirror.faults[CLICKS] = ["cut", "garble"]
    options = ["--tables", "-o", str(tmp_path), "--mirror", mirror.url, "--contact", ""]
    assert CliRunner().invoke(app, ["download", "xxwiki", *options]).output.endswith("4 files, 1 MB.\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == [CLICKS, "download.json", *TABLES]
    assert mirror.ranges(CLICKS) == [None, "bytes=65536-", None]
    assert (tmp_path / CLICKS).read_bytes() == GZIPPED


def test_tables_need_neither_articles_nor_a_clickstream(mirror: Loopback, tmp_path: Path) -> None:
    mirror.publish("20250120", "in-progress")
    del mirror.bodies["/other/clickstream/"]
    options = ["--tables", "-o", str(tmp_path), "--mirror", mirror.url]
    said = CliRunner().invoke(app, ["download", "xxwiki", *options]).output
    assert "xxwiki of 20250120: 3 files" in said and "no clickstream of xxwiki" in said


def test_the_export_serves_where_there_is_no_multistream_dump(mirror: Loopback, tmp_path: Path) -> None:
    mirror.export("2025-02-01")
    mirror.export("2025-03-01", is_complete=False)
    assert mirror.download(tmp_path / "multistream").date == "20250101"
    assert mirror.download(tmp_path / "asked", date="2025-02-01").date == "20250201"
    mirror.publish("20250101", "skipped")
    mirror.faults[PARTS[0]] = ["garble"]
    mirror.download(tmp_path / "export")
    found = find_files([tmp_path / "export"])
    assert [(path.name, path.read_bytes() == BODY) for path in found.xml] == [(name, True) for name in PARTS]
    assert found.sql["page_props"].name == PROPERTIES


def test_a_dump_that_has_stopped_gives_way_to_the_export(mirror: Loopback, tmp_path: Path) -> None:
    mirror.export("2025-03-01")
    assert mirror.download(tmp_path / "newest").date == "20250301"
    assert mirror.download(tmp_path / "asked", date="20250101").date == "20250101"


def test_a_download_recorded_in_version_1_resumes(mirror: Loopback, tmp_path: Path) -> None:
    files = [{"name": ARTICLES, "size": len(BODY), "sha1": hashlib.sha1(BODY).hexdigest()}]
    record = {"wiki": "xxwiki", "date": "20250101", "files": files, "format": "spacy-el/download"}
    (tmp_path / "download.json").write_text(json.dumps({**record, "version": 1}))
    (tmp_path / f"{ARTICLES}.partial").write_bytes(BODY[:10])
    mirror.download(tmp_path)
    assert mirror.requests == [(ARTICLES, "bytes=10-")] and (tmp_path / ARTICLES).read_bytes() == BODY
