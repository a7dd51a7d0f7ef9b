"""Finds a wiki's newest finished files on Wikimedia's server, or on one with its layout.

WIKI/YYYYMMDD/dumpstatus.json lists each job's status, files, sizes and checksums.
other/mediawiki_content_current/WIKI/YYYY-MM-DD/xml/bzip2/ gets its SHA256SUMS once it is complete.
other/clickstream/YYYY-MM/ has one file for each of the larger wikis, and no checksums.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from spacy_el.errors import UserError
from spacy_el.wikipedia.download.transfer import Client, RemoteFile

WIKIMEDIA = "https://dumps.wikimedia.org"

_ARTICLE_JOBS = ("articlesmultistreamdump", "pagepropstable")
_TABLE_JOBS = ("pagetable", "redirecttable", "pagepropstable")
_EXPORTS = "other/mediawiki_content_current"
_CLICKSTREAMS = "other/clickstream"
# A month's folder appears before all its files do.
_N_CLICKSTREAM_MONTHS = 3
# Both kinds are monthly, and the dump takes weeks. One that is further behind has stopped.
_MAX_MONTHS_BEHIND = 1
_FILE_NAME = re.compile(r"\w[\w.-]*")
_CHECKSUM_LINE = re.compile(r"([0-9a-f]{64})\s+\*?(?:\./)?(\w[\w.-]*)")


@dataclass(frozen=True)
class Dump:
    wiki: str
    # YYYYMMDD
    date: str
    files: list[RemoteFile]


class Mirror:
    def __init__(self, client: Client, url: str = WIKIMEDIA) -> None:
        if not re.match(r"https?://[^/\s]", url):
            raise UserError(f"--mirror {url} is not an HTTP address. Give one such as {WIKIMEDIA}.")
        self.client = client
        self.url = url.rstrip("/")

    def articles(self, wiki: str, date: str | None) -> Dump:
        """The multistream dump is preferred, since any number of workers can share one of its files."""
        dump = self._dump(wiki, date, _ARTICLE_JOBS)
        if dump and date:
            return dump
        export = self._export(wiki, date)
        if dump and not (export and _month(export.date) - _month(dump.date) > _MAX_MONTHS_BEHIND):
            return dump
        if not export:
            raise self._nothing_finished(wiki, date)
        # Page ids do not change, so the properties of another date serve.
        properties = self._dump(wiki, None, ["pagepropstable"])
        return Dump(wiki, export.date, export.files + (properties.files if properties else []))

    def tables(self, wiki: str, date: str | None) -> Dump:
        if not (dump := self._dump(wiki, date, _TABLE_JOBS)):
            raise self._nothing_finished(wiki, date)
        return Dump(wiki, dump.date, dump.files + self._clickstream(wiki))

    def _dump(self, wiki: str, asked_date: str | None, jobs: Sequence[str]) -> Dump | None:
        for date in [asked_date] if asked_date else self._listed(wiki, r"\d{8}"):
            if files := self._finished_files(f"{wiki}/{date}", jobs):
                return Dump(wiki, date, files)
        return None

    def _finished_files(self, folder: str, names: Sequence[str]) -> list[RemoteFile]:
        """The files of these jobs, or nothing unless all are done."""
        if not (status := self.client.text(url := f"{self.url}/{folder}/dumpstatus.json")):
            return []
        try:
            jobs = [json.loads(status)["jobs"].get(name, {}) for name in names]
            if not all(job.get("status") == "done" and job.get("files") for job in jobs):
                return []
            # The index is not needed: the streams are found in the file itself.
            listed = {
                name: file for job in jobs for name, file in job["files"].items() if "-index" not in name
            }
            if not all(file.get("sha1") for file in listed.values()):
                return []
            if strange := [name for name in listed if not _FILE_NAME.fullmatch(name)]:
                raise ValueError(f"it lists the file {strange[0]!r}")
            return [
                RemoteFile(folder, name, int(file["size"]), sha1=str(file["sha1"]))
                for name, file in sorted(listed.items())
            ]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{url} is not a dump's status file ({error}). Use another --mirror.") from None

    def _export(self, wiki: str, asked_date: str | None) -> Dump | None:
        for day in self._export_days(wiki):
            if asked_date in (None, date := day.replace("-", "")) and (
                files := self._exported_files(f"{_EXPORTS}/{wiki}/{day}/xml/bzip2")
            ):
                return Dump(wiki, date, files)
        return None

    def _export_days(self, wiki: str) -> list[str]:
        return self._listed(f"{_EXPORTS}/{wiki}", r"\d{4}-\d\d-\d\d")

    def _exported_files(self, folder: str) -> list[RemoteFile]:
        files = []
        url = f"{self.url}/{folder}/SHA256SUMS"
        for line in filter(None, self.client.text(url).splitlines()):
            if not (found := _CHECKSUM_LINE.fullmatch(line)):
                raise UserError(f"{url} is not a list of checksums ({line!r:.100}). Use another --mirror.")
            if found[2].endswith(".xml.bz2"):
                files.append(self._sized(folder, found[2], found[1]))
        return files

    def _clickstream(self, wiki: str) -> list[RemoteFile]:
        for month in self._listed(_CLICKSTREAMS, r"\d{4}-\d\d")[:_N_CLICKSTREAM_MONTHS]:
            folder, name = f"{_CLICKSTREAMS}/{month}", f"clickstream-{wiki}-{month}.tsv.gz"
            if self._listed(folder, re.escape(name)):
                return [self._sized(folder, name)]
        return []

    def _sized(self, folder: str, name: str, sha256: str = "") -> RemoteFile:
        return RemoteFile(folder, name, self.client.size(f"{self.url}/{folder}/{name}"), sha256=sha256)

    def _listed(self, folder: str, pattern: str) -> list[str]:
        """The entries of a folder that match, newest first."""
        listing = self.client.text(f"{self.url}/{folder}/")
        return sorted(set(re.findall(rf'href="(?:[^"]*/)?({pattern})/?"', listing)), reverse=True)

    def _nothing_finished(self, wiki: str, date: str | None) -> UserError:
        dates = {*self._listed(wiki, r"\d{8}"), *(day.replace("-", "") for day in self._export_days(wiki))}
        if not dates:
            return UserError(
                f"{self.url} has no dump of {wiki}. Check the wiki's name, such as enwiki, and --mirror."
            )
        return UserError(
            f"{self.url}/{wiki}/ has no finished dump{f' of {date}' if date else ''}; "
            f"its dates are: {', '.join(sorted(dates, reverse=True))}. Try another --date or --mirror."
        )


def _month(date: str) -> int:
    return 12 * int(date[:4]) + int(date[4:6])
