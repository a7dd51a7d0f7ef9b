"""The page, in Chromium."""

import json
import re
import shutil
from urllib.parse import quote

import pytest
import spacy
from playwright.sync_api import expect, sync_playwright

from spacy_el.readers.annotated_jsonl import read_jsonl
from spacy_el.readers.problems import Problems
from tests.cli.in_process import spacy_el
from tests.server.serving import serving
from tests.server.texts import FRANCE, PRIVATE_KEY, SIGNS_KEY, TEXAS, span_of

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on the PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def tab(browser):
    """As narrow as a phone, with storage of its own."""
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        errors = []
        context.on("weberror", lambda error: errors.append(error.error))
        yield context.new_page()
        assert not errors


@pytest.fixture
def page(tab, server):
    tab.goto(server.url)
    return tab


def button(page, name):
    return page.get_by_role("button", name=name, exact=isinstance(name, str))


def link(page, text):
    page.get_by_label("Text", exact=True).fill(text)
    button(page, "Link").click()
    expect(page.locator("#status")).to_contain_text("Found")


def choose(page, key, search=None):
    if search:
        page.get_by_label("Search for another entity").fill(search)
    row = page.locator("#candidates[aria-busy=false] button")
    row.filter(has=page.locator("small", has_text=re.compile(rf"^{re.escape(key)}( ·|$)"))).click()


def download(page, path):
    with page.expect_download() as started:
        page.locator("#download").click()
    started.value.save_as(path)
    return path


def downloaded(page, tmp_path):
    """The mentions of each text, as `fine-tune` reads them."""
    texts = read_jsonl(download(page, tmp_path / "reviewed.jsonl"), Problems())
    return [[(one.text[m.start : m.end], m.entity) for m in one.mentions] for one in texts]


def overflows(page):
    boxes = "[document.documentElement, ...document.querySelectorAll('dialog[open]')]"
    return page.evaluate(f"{boxes}.some(box => box.scrollWidth > box.clientWidth)")


def test_each_kind_of_correction_reaches_the_download_and_survives_a_reload(page, tmp_path):
    page.get_by_label("Each line is a text").check()
    link(
        page, "\n".join([TEXAS, FRANCE, "", "Fjord harbour near Oslo.", "Empire forum near Rome.", "Unread."])
    )
    button(page, "Paris: Paris, Texas").click()
    choose(page, "Paris_Hilton", search="Paris Hil")
    button(page, "Paris: Paris").click()
    choose(page, "Paris,_Texas")
    button(page, "Oslo: Oslo").click()
    button(page, "No entity").click()
    button(page, "Rome: Rome").click()
    button(page, "Not a name").click()
    page.reload()
    expect(page.get_by_label("Text", exact=True)).to_have_value(re.compile("Unread"))
    link(page, TEXAS)
    assert downloaded(page, tmp_path) == [
        [("Paris", "Paris_Hilton")],
        [("Paris", "Paris,_Texas")],
        [("Oslo", "NIL")],
        [],
    ]


def test_a_selection_is_marked_at_its_code_points_and_replaces_what_it_overlaps(page, tmp_path):
    link(page, TEXAS)
    page.locator(".linked").evaluate(
        """text => getSelection().setBaseAndExtent(
            text.firstChild, text.firstChild.length - " near ".length, text.children[0].firstChild, 5)"""
    )
    button(page, "Mark a name").click()
    page.get_by_label("Type").fill("TOWN")
    choose(page, "Oslo", search="Oslo")
    (mention,) = json.loads(download(page, tmp_path / "out").read_text(encoding="utf-8"))["mentions"]
    start, end = span_of(TEXAS, "near Paris")
    assert mention == {"start": start, "end": end, "text": "near Paris", "entity": "Oslo", "label": "TOWN"}


def test_the_keyboard_alone_links_marks_and_chooses(page, tmp_path):
    def press_on(target):
        expect(target).to_be_visible()
        for _ in range(30):
            if target.evaluate("target => target === document.activeElement"):
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {target}")

    page.keyboard.press("Tab")
    page.keyboard.insert_text(TEXAS)
    page.keyboard.press("Control+Enter")
    press_on(button(page, "Mark a name"))
    page.keyboard.type("Cattle\n")
    press_on(page.get_by_label("Search for another entity"))
    page.keyboard.type("acme")
    press_on(page.locator("#candidates button", has_text="<script>A maker of anvils."))
    assert not overflows(page)
    expect(button(page, "cattle: Acme")).to_be_focused()
    assert downloaded(page, tmp_path) == [[("cattle", PRIVATE_KEY), ("Paris", "Paris,_Texas")]]


def test_text_stays_text_and_fits_a_phone(page):
    link(page, text := f"{TEXAS} <img src=x> {'w' * 90}")
    assert page.locator(".linked").text_content() == text and not overflows(page)
    page.locator(".mention").first.click()
    expect(page.locator("#candidates button").first).to_be_visible()
    assert not overflows(page) and not page.locator("img").count()


def test_two_tabs_share_their_work_and_a_removal_can_be_undone(page, server, tmp_path):
    other = page.context.new_page()
    other.goto(server.url)
    link(page, TEXAS)
    expect(other.locator("article")).to_have_count(1)
    link(other, FRANCE)
    expect(page.locator("article")).to_have_count(2)
    page.get_by_label("Reviewed").last.click()
    button(page, "Remove all").click()
    expect(other.locator("article")).to_have_count(0)
    button(page, "Undo").click()
    assert downloaded(page, tmp_path) == [[("Paris", "Paris,_Texas")]]
    button(page, "Undo").click()
    expect(page.get_by_label("Reviewed").last).not_to_be_checked()


def test_a_wait_shows_and_can_be_ended_and_an_error_is_an_alert(page):
    link(page, TEXAS)
    held = []
    page.route("**/link", lambda route: held.append(route))
    button(page, "Link").dblclick()
    expect(page.locator("#texts")).to_have_css("opacity", "0.5")
    button(page, "Cancel").click()
    expect(page.locator("#status")).to_have_text("Cancelled.")
    assert len(held) == 1
    page.unroute("**/link")
    page.get_by_label("Text", exact=True).fill("a " * 50_001)
    button(page, "Link").click()
    expect(page.get_by_role("alert")).to_contain_text("Error: texts: 100,002 characters")
    expect(page.locator("#texts")).to_have_css("opacity", "1")


def test_full_storage_is_reported_and_loses_nothing(page, tmp_path):
    link(page, TEXAS)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException('full') } }")
    page.get_by_label("Reviewed").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot keep more work")
    assert downloaded(page, tmp_path) == [[("Paris", "Paris,_Texas")]]


@pytest.mark.parametrize(("key", "name"), [(SIGNS_KEY, "Signs"), (PRIVATE_KEY, "Acme")])
def test_the_view_links_of_openrefine_and_of_other_clients(tab, server, key, name):
    template = server.get("/reconcile").json()["view"]["url"]
    of_openrefine = tab.evaluate("url => encodeURI(url)", template.replace("{{id}}", key))
    for url in (of_openrefine, template.replace("{{id}}", quote(key, safe=""))):
        tab.goto(url)
        expect(tab.get_by_role("dialog", name=name)).to_be_visible()


SENTENCES = [
    "We drove to Paris for the weekend.",
    "The school board of Paris met on Monday.",
    "Her family has lived in Paris for years.",
    "A new bakery opened in Paris last week.",
    "Paris had heavy rain overnight.",
    "The mayor of Paris cut the ribbon.",
]


def test_link_correct_download_and_fine_tune_with_the_starter(tab, tmp_path):
    def links(nlp):
        docs = nlp.pipe(["They bought a house in Paris.", "The library in Paris closes early."])
        return [ent.kb_id_ for doc in docs for ent in doc.ents]

    nlp = spacy.blank("en")
    nlp.add_pipe("entity_linker_pt")
    assert "Paris,_Texas" not in links(nlp)
    with serving(nlp) as server:
        tab.goto(server.url)
        tab.get_by_label("Each line is a text").check()
        link(tab, "\n".join(SENTENCES))
        for card in tab.locator("article").all():
            button(card, re.compile("^Paris: ")).click()
            choose(tab, "Paris,_Texas", search="Paris, Tex")
        reviewed = download(tab, tmp_path / "reviewed.jsonl")
    finished = spacy_el("fine-tune", reviewed, "-o", tmp_path / "tuned")
    assert not finished.failed, finished.err
    assert links(spacy.load(tmp_path / "tuned")) == ["Paris,_Texas"] * 2
    assert not spacy_el("evaluate", tmp_path / "tuned", reviewed).failed
