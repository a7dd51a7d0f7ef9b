"""The entity labels of spaCy's published pipelines, and which of them means what the linker has found."""

from collections.abc import Collection, Iterable

from spacy_el.model.kinds import LABEL_OF_KIND

NUMBER_LABELS = frozenset(
    {"DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL"}
    # Korean, Polish, Romanian and Swedish.
    | {"DT", "TI", "QT", "date", "time", "DATETIME", "NUMERIC_VALUE", "PERIOD", "MSR", "TME"}
)
# Each of the linker's types in the other schemes, the likeliest first. OntoNotes, which the English
# pipelines follow, has no MISC, and PRODUCT is its widest class of things.
_BY_TYPE = {
    "PER": ("PERSON", "PER", "PRS", "PS", "persName"),
    "ORG": ("ORG", "ORGANIZATION", "OG", "orgName"),
    "LOC": ("GPE", "GPE_LOC", "LOC", "LC", "placeName"),
    "MISC": ("MISC", "PRODUCT", "PROD", "OBJ"),
}
# A place or a party that is named as MISC is its adjective, as in "Finnish" or "Republican".
_ADJECTIVAL_KINDS = ("country", "region", "settlement", "landform", "organization")
_BY_KIND: dict[tuple[str, str | None], tuple[str, ...]] = {
    ("LOC", "landform"): ("LOC", "geogName"),
    ("LOC", "facility"): ("FAC", "FACILITY", "LOC"),
    ("MISC", "event"): ("EVENT", "EVT", "EVN"),
    ("MISC", "work"): ("WORK_OF_ART", "WRK"),
    **{("MISC", kind): ("NORP", "NAT_REL_POL", "DRV") for kind in _ADJECTIVAL_KINDS},
}
_ALL_OF_TYPE = {
    type_: {*general, *(label for key, labels in _BY_KIND.items() if key[0] == type_ for label in labels)}
    for type_, general in _BY_TYPE.items()
}
NAME_LABELS = frozenset({"LANGUAGE", "LAW", "GPE_ORG"}.union(*_ALL_OF_TYPE.values()))
_ONTONOTES = frozenset({"PERSON", "NORP", "FAC", "ORG", "GPE", "LOC", "PRODUCT", "EVENT", "WORK_OF_ART"})
_SIGNS_OF_ONTONOTES = frozenset({"PERSON", "GPE", "NORP", "FAC", "WORK_OF_ART", "CARDINAL"})


def scheme_behind(labels: Iterable[str]) -> frozenset[str]:
    """The scheme that a few labels seem to be from, or nothing where it may be the linker's own."""
    return frozenset() if _SIGNS_OF_ONTONOTES.isdisjoint(labels) else _ONTONOTES


def type_of(label: str) -> str:
    """The linker's own type for a label of any scheme, or for a kind. Any other label is its own."""
    types = (type_ for type_, labels in _ALL_OF_TYPE.items() if label in labels)
    return next(types, LABEL_OF_KIND.get(label.lower(), label))


def in_scheme(label: str, kind: str | None, scheme: Collection[str], hints: Collection[str] = ()) -> str:
    """The scheme's word for `label`, or `label` itself if it has none.

    hints: the labels that a recogniser gave these words, which win if they mean the same type
    """
    # A list states a kind by giving it as the label.
    type_ = LABEL_OF_KIND.get(label.lower(), label)
    if type_ not in _BY_TYPE or (type_ != label and label in scheme):
        return label
    agreeing = [hint for hint in hints if hint in _ALL_OF_TYPE[type_]]
    choices = (*agreeing, *_BY_KIND.get((type_, kind), ()), *_BY_TYPE[type_])
    return next((choice for choice in choices if choice in scheme), label)
