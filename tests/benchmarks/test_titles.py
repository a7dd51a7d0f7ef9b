import json
import lzma

from benchmarks.sets.fields import read_set


def test_a_list_is_drawn_from_titles_and_only_fully_linked_sentences_are_kept(tmp_path):
    text = "Квенлор стоит в Туле давно. Там жил Иван Зотов и видел Оку и реку. Там хвалят Тулу."
    links = {"Туле": "Тула", "Иван Зотов": "Зотов,_Иван_(актёр)", "Оку": "Ока", "реку": "Река"}
    mentions = [
        {"start": text.index(name), "end": text.index(name) + len(name), "entity": title}
        for name, title in links.items()
    ]
    files = {
        "ru-titles.tsv": "title\tlinks\nЗотов, Иван (актёр)\t1\nРека\t1\nТула\t1\n",
        "ru-leads-dev.jsonl": json.dumps({"text": text, "mentions": mentions}),
        "ru-leads-train.jsonl": json.dumps({"text": "там", "mentions": []}),
    }
    (tmp_path / "languages").mkdir()
    for name, content in files.items():
        (tmp_path / f"languages/{name}.xz").write_bytes(lzma.compress(content.encode()))
    listed = read_set("ru-leads", tmp_path, tmp_path)
    [gold] = listed.texts
    assert gold.text == "Там жил Иван Зотов и видел Оку и реку."
    assert {gold.text[slice(*span)]: keys for span, keys in gold.answers.items()} == {
        "Иван Зотов": {"Иван Зотов (актёр)"},
        "Оку": set(),
    }
    entity = json.loads(listed.source.read_bytes())
    assert (listed.language, entity["name"], entity["description"]) == ("ru", "Иван Зотов", "актёр")
