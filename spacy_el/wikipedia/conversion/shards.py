"""The second pass: a batch of articles to one DocBin shard."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spacy_el.convert.shard_pieces import GUESSED_KEY
from spacy_el.kb.records import NIL
from spacy_el.readers.annotated import ARTICLE_KEY, COUNTED_KEY, RECOGNISED_KEY, AnnotatedSpan
from spacy_el.wikipedia.conversion.conversion_settings import ConversionSettings
from spacy_el.wikipedia.conversion.docbin_writer import DocBinWriter
from spacy_el.wikipedia.conversion.labelling import Labelled, Labeller, add_recognised, guessed_starts
from spacy_el.wikipedia.conversion.recognisers import choose_chunks, load_recogniser
from spacy_el.wikipedia.conversion.targets import LinkTargets
from spacy_el.wikipedia.conversion.tokens import ArticleTokeniser
from spacy_el.wikipedia.dump.articles import Article

# About 400 MB of remembered words, after which a process starts afresh.
MAX_CACHED_WORDS = 2_000_000
_tokenisers: dict[str, ArticleTokeniser] = {}


def shared_tokeniser(language: str) -> ArticleTokeniser:
    if language not in _tokenisers or len(_tokenisers[language]) > MAX_CACHED_WORDS:
        _tokenisers.clear()
        _tokenisers[language] = ArticleTokeniser(language)
    return _tokenisers[language]


def write_shard(
    articles: Sequence[Article], path: Path, targets: LinkTargets, language: str, settings: ConversionSettings
) -> Counter[str]:
    """Returns counts for the manifest. Without any prose, no file is written."""
    articles = [article for article in articles if article.text]
    labeller = Labeller(shared_tokeniser(language), targets)
    labelled = [labeller(article) for article in articles]
    recognised = _recognise(articles, labelled, settings)
    writer = DocBinWriter(labeller.tokeniser.texts)
    counts: Counter[str] = Counter()
    for number, (article, labels) in enumerate(zip(articles, labelled, strict=True)):
        user_data: list[dict[str, Any]] = [{ARTICLE_KEY: article.key} for _ in labels.chunks]
        user_data[0][COUNTED_KEY] = _counted(article, labeller)
        if found := recognised.get(number):
            add_recognised(labels, article.text, found)
            for chunk in found:
                user_data[chunk][RECOGNISED_KEY] = True
        for chunk, starts in guessed_starts(labels).items():
            user_data[chunk][GUESSED_KEY] = starts
        writer.add(labels, user_data)
        n_later = sum(bool(span.entity) for span in labels.unlinked.intersection(labels.mentions))
        counts.update(
            articles=1,
            chunks=len(labels.chunks),
            recognised_chunks=len(found or ()),
            tokens=int((labels.chunks[:, 1] - labels.chunks[:, 0]).sum()),
            linked_mentions=len(article.links) - len(labels.links),
            later_mentions=n_later,
            recognised_only_mentions=len(labels.mentions) + len(labels.links) - len(article.links) - n_later,
            other_links=len(labels.links),
        )
    if articles:
        writer.write(path)
    return counts


def _counted(article: Article, labeller: Labeller) -> list[list[str | int]]:
    counts = Counter([(anchor, labeller.entity(anchor, target)) for anchor, target in article.all_links()])
    return [
        [anchor, entity, n_uses] for (anchor, entity), n_uses in counts.items() if entity not in ("", NIL)
    ]


def _recognise(
    articles: Sequence[Article], labelled: Sequence[Labelled], settings: ConversionSettings
) -> dict[int, dict[int, Sequence[AnnotatedSpan]]]:
    """The recogniser's names, by article and chunk."""
    found: dict[int, dict[int, Sequence[AnnotatedSpan]]] = defaultdict(dict)
    if settings.ner is None:
        return found
    texts = [
        [
            article.text[labels.tokens.starts[start] : labels.tokens.ends[end - 1]]
            for start, end in labels.chunks
        ]
        for article, labels in zip(articles, labelled, strict=True)
    ]
    chosen = choose_chunks([article.key for article in articles], texts, settings.ner_share)
    recognise = load_recogniser(settings.ner, settings.gpu_id)
    names = recognise([texts[number][chunk] for number, chunk in chosen])
    for (number, chunk), mentions in zip(chosen, names, strict=True):
        found[number][chunk] = mentions
    return found
