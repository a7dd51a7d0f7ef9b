"""Reads the entities of any source that a knowledge base can be built from."""

from pathlib import Path

from spacy_el.convert.spacy_kb import read_spacy_kb
from spacy_el.kb.records import Alias, Entity
from spacy_el.readers.column_maps import Columns
from spacy_el.readers.entity_lists import entities_in
from spacy_el.readers.entity_tables import open_entity_table
from spacy_el.readers.obo import looks_like_obo, read_obo
from spacy_el.readers.rdf import looks_like_rdf
from spacy_el.readers.skos import read_skos
from spacy_el.readers.text_files import first_line, suffix_of


def read_source(path: Path, language: str = "en", columns: Columns = ()) -> tuple[list[Entity], list[Alias]]:
    """Read an entity list, an ontology in OBO or OWL, a SKOS thesaurus or spaCy's saved knowledge base.

    Names are in the entities. The aliases are counted uses, which only spaCy's knowledge base has.
    `language` chooses among the labels of a thesaurus, and `columns` among the columns of a table.
    """
    if path.is_dir():
        return read_spacy_kb(path)
    if path.name == "contents" and path.with_name("strings.json").exists():
        return read_spacy_kb(path.parent)
    file = open_entity_table(path, columns)
    if suffix_of(path) == ".obo" or looks_like_obo(first_line(file.opening)):
        return read_obo(path, file.lines), []
    if looks_like_rdf(path, file.opening):
        return read_skos(path, file.lines, language), []
    return entities_in(file, columns), []
