"""No way of using the page loses a correction."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.server.texts import FRANCE, TEXAS
from tests.server.using_page import (
    another_tab,
    button,
    choose,
    correct,
    downloaded,
    downloaded_records,
    link,
    name_in,
)

# The tiny model may take a capitalised word that `tests.world` lacks for a name, so there is none here.
TRIP = f"{TEXAS} The meting has a fjord harbour near Oslo. Empire forum near Rome."
CORRECTED = [("Paris", "Paris_Hilton"), ("Oslo", "NIL")]
FULL = "IDBObjectStore.prototype.put = function () { this.transaction.abort() }; undefined"
LOCAL_STORAGE_FULL = "Storage.prototype.setItem = () => { throw new DOMException('full') }; undefined"


def correct_trip(page):
    link(page, TRIP)
    correct(page, "Paris", "Paris_Hilton")
    correct(page, "Oslo", "No entity")
    correct(page, "Rome", "Not a name")


def test_undo_takes_back_only_what_its_own_tab_did(page, tmp_path):
    link(page, TRIP)
    correct(page, "Paris", "Paris_Hilton")
    other = another_tab(page)
    correct(other, "Oslo", "No entity")
    correct(other, "Rome", "Not a name")
    expect(name_in(page, "Rome")).to_have_count(0)
    button(page, "Undo").click()
    expect(button(other, "Paris: Paris Hilton")).to_have_count(0)
    (links,) = downloaded(other, tmp_path)
    assert links[0] != CORRECTED[0] and links[1:] == CORRECTED[1:]
    # This step made the card that the other tab has worked on.
    button(page, "Undo").click()
    expect(page.get_by_role("alert")).to_contain_text("another tab has changed")
    page.reload()
    assert downloaded(page, tmp_path) == [links]


@pytest.mark.parametrize(("answer", "expected"), [("Istanbul", [("Paris", "Istanbul")]), ("Not a name", [])])
def test_undo_leaves_a_name_that_another_tab_has_corrected_since(page, tmp_path, answer, expected):
    link(page, TEXAS)
    correct(page, "Paris", "Paris_Hilton")
    other = another_tab(page)
    expect(button(other, "Paris: Paris Hilton")).to_be_visible()
    correct(other, "Paris", answer)
    expect(button(page, "Paris: Paris Hilton")).to_have_count(0)
    button(page, "Undo").click()
    expect(page.get_by_role("alert")).to_contain_text("another tab has changed")
    assert downloaded(page, tmp_path) == [expected]


@pytest.mark.parametrize("cause", ["removed", "edited"])
def test_a_choice_for_a_text_that_another_tab_has_changed_is_an_error(page, cause):
    link(page, TRIP)
    name_in(page, "Paris").click()
    other = another_tab(page)
    if cause == "removed":
        button(other, "Remove").click()
        expect(page.locator("article")).to_have_count(0)
    else:
        link(other, f"Well. {TRIP}")
        expect(page.locator("article")).to_contain_text("Well.")
    choose(page, "Paris_Hilton", search="Paris Hil")
    expect(page.get_by_role("alert")).to_contain_text(f"not stored, as this text has been {cause}")
    expect(page.locator("#status")).to_be_empty()


@pytest.mark.parametrize(
    "edited",
    [
        TRIP.replace("meting", "meeting"),
        TRIP.replace("🚀 Cowboy", "🚀🚀  The cowboy"),
        TRIP.replace(". ", ".\n"),
        f"Empire forum near Rome. The meeting has a fjord harbour near Oslo. {TEXAS}",
    ],
    ids=["typo", "emoji", "line breaks", "other order"],
)
def test_corrections_carry_over_to_an_edited_text(page, tmp_path, edited):
    correct_trip(page)
    page.reload()
    link(page, edited)
    expect(page.locator("article")).to_have_count(1)
    assert sorted(*downloaded(page, tmp_path)) == sorted(CORRECTED)
    assert [(record["id"], record["text"]) for record in downloaded_records(page, tmp_path)] == [
        ("1", edited)
    ]
    button(page, "Undo").click()
    assert [record["text"] for record in downloaded_records(page, tmp_path)] == [TRIP]


def test_an_edit_is_known_among_other_lines_and_after_other_texts(page, tmp_path):
    correct_trip(page)
    link(page, FRANCE)
    page.get_by_label("Each line is a text").check()
    link(page, f"{FRANCE}\n{TRIP.replace('meting', 'meeting')}")
    expect(page.locator("article")).to_have_count(2)
    assert downloaded(page, tmp_path) == [CORRECTED]


def test_a_new_name_needs_a_review_and_takes_no_correction_of_its_namesake(page, tmp_path):
    correct_trip(page)
    link(page, f"{FRANCE} {TRIP}")
    expect(page.locator("#status")).to_contain_text("review it again")
    page.get_by_label("Reviewed").click()
    ((added, *others),) = downloaded(page, tmp_path)
    assert added[0] == "Paris" and added != CORRECTED[0] and others == CORRECTED


@pytest.mark.parametrize(
    "other", [TRIP.replace("Paris", "Brussels"), TRIP.replace("Paris", "Parisians"), FRANCE]
)
def test_a_text_without_a_corrected_name_does_not_replace_the_one_that_has_it(page, tmp_path, other):
    correct_trip(page)
    link(page, other)
    expect(page.locator("article")).to_have_count(2)
    expect(button(page, "Paris: Paris Hilton")).to_have_count(1)
    assert downloaded(page, tmp_path) == [CORRECTED]


def test_a_reviewed_text_stays_when_another_of_its_template_is_linked(page, tmp_path):
    link(page, f"{TEXAS} The empire has a forum near Rome.")
    page.get_by_label("Reviewed").click()
    link(page, f"{TEXAS} The empire has a forum near Istanbul.")
    expect(page.locator("article")).to_have_count(2)
    assert [mentions[-1] for mentions in downloaded(page, tmp_path)] == [("Rome", "Rome")]


def test_lines_that_only_look_alike_are_not_edits(page):
    page.get_by_label("Each line is a text").check()
    link(page, f"Day 1: {TRIP}\nDay 2: {TRIP}")
    correct(page, "Paris", "Paris_Hilton")
    link(page, f"Day 3: {TRIP}\nDay 4: {TRIP}")
    expect(page.locator("article .id")).to_have_text(["3", "4", "1", "2"])


def test_linking_again_keeps_the_corrections_of_an_unticked_text(page, tmp_path):
    correct_trip(page)
    page.get_by_label("Reviewed").click()
    for text in (TRIP, TRIP.replace("meting", "meeting")):
        link(page, text)
        expect(page.get_by_label("Reviewed")).not_to_be_checked()
    page.get_by_label("Reviewed").click()
    assert downloaded(page, tmp_path) == [CORRECTED]


@pytest.mark.parametrize(("remove", "restore"), [("Remove all", "Restore all"), ("Remove", "Restore")])
def test_what_is_removed_can_be_restored_after_a_reload(page, tmp_path, remove, restore):
    correct_trip(page)
    button(page, remove).click()
    page.reload()
    page.get_by_text("1 removed text").click()
    page.once("dialog", lambda question: question.dismiss())
    button(page, "Delete for good").click()
    button(page, restore).click()
    assert downloaded(page, tmp_path) == [CORRECTED]


def test_removed_texts_are_deleted_after_a_question(page):
    link(page, TEXAS)
    button(page, "Remove").click()
    link(page, "Fjord harbour near Oslo.")
    page.get_by_text("1 removed text").click()
    page.once("dialog", lambda question: question.accept())
    button(page, "Delete for good").click()
    page.reload()
    expect(page.locator("article")).to_have_count(1)
    expect(page.locator("#removed")).to_be_hidden()


def test_full_storage_is_reported_and_survives_a_reload(page, tmp_path):
    page.evaluate(FULL)
    correct_trip(page)
    expect(page.get_by_role("alert").filter(has_text="cannot keep more work")).to_be_visible()
    assert downloaded(page, tmp_path) == [CORRECTED]
    page.once("dialog", lambda question: question.accept())
    page.reload()
    assert downloaded(page, tmp_path) == [CORRECTED]
    expect(page.locator("#unsaved")).to_be_hidden()


def test_with_no_storage_at_all_the_page_works_and_asks_before_it_is_left(tab, server, tmp_path):
    tab.add_init_script(
        f"{LOCAL_STORAGE_FULL}; indexedDB.open = () => {{ throw new DOMException('refused') }}"
    )
    tab.goto(server.url)
    correct_trip(tab)
    with tab.expect_event("dialog") as asked:
        tab.close(run_before_unload=True)
    asked.value.dismiss()
    assert downloaded(tab, tmp_path) == [CORRECTED]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Oslo", [[("Paris", "Paris_Hilton"), ("Oslo", "Istanbul")]]),
        ("Paris", [[("Paris", "Istanbul")], [("Paris", "Paris_Hilton")]]),
    ],
)
def test_a_correction_that_had_to_wait_joins_those_of_another_tab(page, tmp_path, name, expected):
    link(page, TRIP)
    other = another_tab(page)
    expect(other.locator("article")).to_have_count(1)
    page.evaluate(f"window.put = IDBObjectStore.prototype.put; {FULL}")
    correct(page, "Paris", "Paris_Hilton")
    expect(page.locator("#unsaved")).to_be_visible()
    correct(other, name, "Istanbul")
    expect(button(page, f"{name}: Istanbul")).to_be_visible()
    page.evaluate("IDBObjectStore.prototype.put = window.put; undefined")
    link(page, "The harbour.")
    expect(other.locator("article")).to_have_count(len(expected) + 1)
    chosen = [
        [link for link in links if link[1] in ("Paris_Hilton", "Istanbul")]
        for links in downloaded(other, tmp_path)
    ]
    assert sorted(chosen) == expected


def test_what_the_released_page_saved_opens_whole(page, tmp_path):
    """The file has what that page left in the browser, and downloaded before a text was unticked."""
    saved = json.loads(Path(__file__).parents[1].joinpath("released/page_version_1.json").read_bytes())
    page.evaluate("entries => Object.assign(localStorage, entries)", saved["localStorage"])
    for _ in range(2):
        page.reload()
        expect(page.locator("#left")).to_have_text("2 of 3 left")
    written = page.get_by_label("Text", exact=True).input_value()
    assert written.splitlines()[:2] == [record["text"] for record in saved["download"]]
    link(page, written)
    page.get_by_label("Reviewed").nth(1).click()
    assert downloaded_records(page, tmp_path) == [
        record | {"exhaustive": True} for record in saved["download"]
    ]
    name_in(page, "Paris").click()
    expect(page.get_by_label("Type")).to_have_value("TOWN")
    choose(page, "Paris")
