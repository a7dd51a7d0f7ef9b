import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
import requests
import uvicorn

from spacy_el.server.application import create_app
from spacy_el.server.model_queue import ModelQueue
from tests.server.slow_client import begin_post


@dataclass(frozen=True)
class Running:
    url: str
    queue: ModelQueue

    def get(self, path, **parameters):
        return requests.get(self.url + path, params=parameters, timeout=60)

    def post(self, path, **options):
        return requests.post(self.url + path, timeout=60, **options)

    def begin_post(self, path, length, start):
        return begin_post(int(self.url.rpartition(":")[2]), path, length, start)

    def wait_for_requests(self, count):
        for _ in range(6000):
            if self.queue.n_requests == count:
                return
            time.sleep(0.01)
        raise TimeoutError


@contextmanager
def serving(nlp, **options):
    app = create_app(nlp, nlp.get_pipe("entity_linker_pt"), **options)
    running = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with (
        socket.create_server(("127.0.0.1", 0), backlog=256) as listening,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("no_proxy", "127.0.0.1")
        thread = threading.Thread(target=running.run, args=([listening],), daemon=True)
        url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        thread.start()
        yield Running(url, app.state.queue)
        running.should_exit = True
        thread.join()
