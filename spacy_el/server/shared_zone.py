"""One memory zone for several threads. spaCy's own cannot overlap: the first to end frees all words."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from spacy.language import Language

# How much text a zone takes before it is due to end.
MAX_ZONE_CHARACTERS = 500_000


class SharedZone:
    """Opens with its first user and ends with its last, so that the vocabulary does not grow."""

    def __init__(self, nlp: Language) -> None:
        self._nlp, self._zone = nlp, ExitStack()
        self._ended = threading.Condition()
        self._n_users = self._n_characters = 0

    @contextmanager
    def entered(self, n_characters: int, *, may_wait: bool) -> Iterator[None]:
        """If all users but one `may_wait`, the zone ends in time however their work overlaps."""
        with self._ended:
            if may_wait:
                self._ended.wait_for(lambda: self._n_characters < MAX_ZONE_CHARACTERS)
            if not self._n_users:
                self._zone.enter_context(self._nlp.memory_zone())
            self._n_users += 1
            self._n_characters += n_characters
        try:
            yield
        finally:
            with self._ended:
                self._n_users -= 1
                if not self._n_users:
                    self._zone.close()
                    self._n_characters = 0
                    self._ended.notify_all()
