"""What a list may be trusted to do. The lists and sentences are made up."""

import numpy as np
import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_el.commands.kb_building import BuildOptions, build_kb_folder
from spacy_el.gazetteer.features import WHOLE
from spacy_el.gazetteer.lessons import Lessons, phrase_of
from spacy_el.gazetteer.matching import MATCH_FEATURES, NameSenses
from spacy_el.gazetteer.normalize import normalize
from spacy_el.linking.listed.spot_patterns import SpotPatterns
from spacy_el.model.matcher import Judge
from tests.linking.lists import LIMIT, NAME, links_in, with_list

CHIPS = "Semiconductors company based in Santa Clara, California"
FIRMS = [
    *({"name": name, "description": CHIPS} for name in ("Intel", "Nvidia")),
    *("Meta Platforms", "Ford Motor Company", "ON Semiconductor", "Target Corporation", "BlueHarbor"),
    *("IDEX", "Coca-Cola", "Bank of Ireland", "Lowe's", "Loews", "Verizon"),
    {"name": "Visa Inc.", "aliases": ["V"]},
    {"name": "Gartner", "aliases": ["IT"]},
    {"name": "Trailhead 2", "aliases": ["TH-2"]},
]
LISTS = {
    "firms": FIRMS,
    "skills": ["Java", "Python", "energy", "cyber security"],
    "places": ["Niger", "Chad", "Austria", "Fort Collins", "Mount Vernon"],
    "diseases": ["hepatitis A", "hepatitis B", "hepatitis C", "spina bifida", "Alzheimer's disease"],
}


@pytest.fixture(scope="module")
def pipelines():
    return {name: with_list(entries) for name, entries in LISTS.items()}


@pytest.mark.parametrize(
    ("kb", "text", "expected"),
    [
        ("firms", "Intel shares rose.", {"Intel": "Intel"}),
        (
            "firms",
            "Meta and Ford reported earnings.",
            {"Meta": "Meta Platforms", "Ford": "Ford Motor Company"},
        ),
        ("firms", "Tariffs on semiconductors will rise.", {}),
        ("firms", "It trades at less than 5 times its earnings.", {}),
        ("firms", "We missed our sales target.", {}),
        ("firms", "The cargo went with Blue Harbor.", {"Blue Harbor": "BlueHarbor"}),
        ("firms", "The zip of my TH2 broke.", {"TH2": "Trailhead 2"}),
        ("firms", "[IBEX Ltd]", {}),
        ("firms", "[RHYTHM PHARMACEUTICALS, INC.]", {}),
        ("firms", "[Bank of Iceland]", {}),
        ("firms", "[LOWES COMPANIES INC]", {"LOWES COMPANIES INC": "Lowe's"}),
        ("firms", "[VERIZON COMMUNICATIONS INC]", {"VERIZON COMMUNICATIONS INC": "Verizon"}),
        ("skills", "Java Python Docker and AWS", {"Java": "Java", "Python": "Python"}),
        ("skills", "Core Java", {"Java": "Java"}),
        ("skills", "We want an energetic person.", {}),
        ("skills", "You know about cybersecurity.", {"cybersecurity": "cyber security"}),
        ("places", "[Nigeria]", {}),
        ("places", "Wheat from Australia and oil from Nigeria arrived.", {}),
        (
            "places",
            "They left Ft. Collins for Mt. Vernon.",
            {"Ft. Collins": "Fort Collins", "Mt. Vernon": "Mount Vernon"},
        ),
        (
            "diseases",
            "It tests for hepatitis B and C too.",
            {"hepatitis B": "hepatitis B", "C": "hepatitis C"},
        ),
        ("diseases", "It showed occult spina bifida.", {"spina bifida": "spina bifida"}),
        ("diseases", "Her father has Alzhiemer's disease.", {"Alzhiemer's disease": "Alzheimer's disease"}),
    ],
)
def test_a_list_links_its_names_and_no_others(pipelines, kb, text, expected):
    assert links_in(pipelines[kb], text) == expected


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("Philips NV", "The Philips co-founder spoke.", "Philips"),
        ("Quenlor NV", "The letter came from a Quenlor Co-Founder.", "Quenlor"),
        ("Siemens AG", "Last year Siemens limited its losses.", "Siemens"),
        ("Siemens AG", "We asked Siemens. Company policy forbids it.", "Siemens"),
        ("Nvidia", "Last year Nvidia limited its exports.", "Nvidia"),
        ("Quenlor", "Shares of Quenlor rose, and Anna Quenlor was glad.", "Quenlor"),
        pytest.param("Stripe", "We take payments with Stripe these days.", "Stripe", marks=LIMIT),
        ("asthma", "The asthmatic children stayed in.", "asthmatic"),
        ("Quenlor Mfg Co", "Shares of Quenlor Manufacturing rose.", "Quenlor Manufacturing"),
        ("Teams", "We talk in Teams now.", "Teams"),
        ("First Amendment", "They cited the 1st Amendment.", "1st Amendment"),
        ("Korea, Republic of", "He flew to the Republic of Korea today.", "Republic of Korea"),
        ("maternity leave", "Two maternity leaves were granted.", "maternity leaves"),
        ("Quenlor (US)", "The United States (US) is large. We paid Quenlor (US) in May.", "Quenlor (US)"),
        ("Notion", "The minutes are kept in Notion now.", "Notion"),
        ("pocket knife", "We sell pocket knives too.", "pocket knives"),
    ],
)
def test_the_words_around_a_name_do_not_hide_it(name, text, found):
    assert links_in(with_list([name]), text) == {found: name}


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    name=st.sampled_from(["Quenlor", "Vexmor Robotics", "Zorvath Mill", "KX-4410", "brindolamine"]),
    description=st.sampled_from(["", CHIPS, "A village in Peru", "A French poet", "of the", "A rash"]),
    label=st.sampled_from(["", "PERSON", "LOC", "ORG", "product"]),
    popularity=st.sampled_from([0, 1, 1e9]),
    aliases=st.lists(st.sampled_from(["Q", "the thing", "Paris", "Robotics"]), unique=True),
    text=st.sampled_from(["{} shares rose.", "We spoke of {} at lunch.", "{}", "It was sent to {}, twice."]),
)
def test_a_distinctive_name_links_whatever_else_its_row_says(
    name, description, label, popularity, aliases, text
):
    row = {"description": description, "label": label, "popularity": popularity, "aliases": aliases}
    nlp = with_list([{"name": name, **row}, {"name": "Marbeck", "popularity": 500}])
    assert links_in(nlp, text.format(name)) == links_in(nlp, text.format(f"[{name}]")) == {name: name}


@pytest.mark.parametrize("description", [CHIPS, "A French poet", "A chain of shops that sell toys"])
def test_a_description_alone_never_lowers_a_given_span(description):
    def score(**row):
        nlp = with_list([{"name": "Target Stores", **row}])
        return (
            nlp.get_pipe(NAME).link_spans([nlp.make_doc("Target Shops fell.")], [[(0, 12)]])[0][0].nil_score
        )

    assert score(description=description) <= score() + 1e-6


@pytest.mark.parametrize(
    ("written", "other", "is_form"),
    [
        ("pins", "pin", True),
        ("boxes", "box", True),
        ("parties", "party", True),
        ("catalogue", "catalog", True),
        ("bacteria", "bacterium", True),
        ("pines", "pin", False),
        ("party", "part", False),
        ("rat", "rate", False),
    ],
)
def test_an_english_word_is_not_inflected_by_a_last_vowel(written, other, is_form):
    (matches,) = with_list([other]).get_pipe(NAME)._linker.gazetteer.match([written])
    assert bool(matches.is_exact.any()) == is_form


@pytest.fixture(scope="module")
def beside_wikipedia():
    nlp = spacy.blank("en")
    linker = nlp.add_pipe(NAME)
    linker.add_entity("my:intel", name="Intel", description=CHIPS)
    linker.add_entity("my:oracle", name="Oracle")
    linker.add_entity("my:mercury", name="Mercury", description="Our payroll system for paying salaries")
    for key, alias in (("Michael_Jordan", "Jordan"), ("Target_Corporation", "TGT"), ("IBM", "Big Blue")):
        linker.add_alias(key, alias)
    return nlp


@pytest.mark.parametrize(
    ("text", "name", "key"),
    [
        ("Intel shares rose.", "Intel", "my:intel"),
        ("Oracle shares rose.", "Oracle", "my:oracle"),
        ("Salaries are paid through Mercury every month.", "Mercury", "my:mercury"),
        ("Mercury is the closest planet to the Sun.", "Mercury", "Mercury_(planet)"),
        ("Amman is the capital of Jordan.", "Jordan", "Jordan"),
        ("Jordan scored 40 points for the Bulls.", "Jordan", "Michael_Jordan"),
        ("We missed our sales target.", "target", None),
        ("Big Blue sells servers.", "Big Blue", "IBM"),
    ],
)
def test_a_users_name_wins_unless_the_text_means_another_thing(beside_wikipedia, text, name, key):
    assert links_in(beside_wikipedia, text).get(name) == key


@pytest.mark.parametrize(
    ("language", "name", "text", "found"),
    [
        ("de", "Göttingen", "Der Zug hält heute nicht in Goettingen.", "Goettingen"),
        ("de", "Marbeck", "Die Marbeck-Aktie fiel am Montag.", "Marbeck"),
        ("fr", "Airbus", "Les commandes d'Airbus augmentent.", "Airbus"),
        ("fr", "Airbus", "Ils ont choisi Boeing et non Airbus.", "Airbus"),
        ("de", "Marbeck GmbH & Co. KG", "Die Marbeck GmbH & Co. KG liefert.", "Marbeck GmbH & Co. KG"),
        ("it", "Abruzzo", "I monti dell'Abruzzo sono alti.", "Abruzzo"),
        ("tr", "Ankara", "Yarın sabah Ankara'dan döneceğiz.", "Ankara"),
        ("pl", "Częstochowa", "Pracuję w Częstochowie od maja.", "Częstochowie"),
        ("ar", "الرياض", "عقد المؤتمر بالرياض اليوم.", "بالرياض"),
        ("ko", "현대자동차", "현대자동차가 새 차를 내놓았다.", "현대자동차"),
        ("zh", "沈阳", "他明天要去瀋陽。", "瀋陽"),
        (
            "zh",
            "上海交通大学医学院附属瑞金医院",
            "她在上海交通大学医学院附属瑞金医院工作。",
            "上海交通大学医学院附属瑞金医院",
        ),
        ("th", "ภูเก็ต", "เดือนหน้าเราจะบินไปภูเก็ต", "ภูเก็ต"),
        ("ja", "大阪", "大阪の店で買った。", "大阪"),
        ("ar", "قطر", "وصل الوفد إلى قطر صباحا.", "قطر"),
        ("zh", "北京", "我在北京工作。", "北京"),
        pytest.param("zh", "北京", "他在北京大学读书。", None, marks=LIMIT),
    ],
)
def test_a_name_is_found_as_its_language_writes_it(language, name, text, found):
    assert links_in(with_list([name, "Quenlor"], language), text) == ({found: name} if found else {})


@pytest.mark.parametrize(
    ("entries", "text", "expected"),
    [
        (["Siemens AG", "Siemens Ltd"], "Siemens AG owns Siemens Ltd.", ["Siemens AG", "Siemens Ltd"]),
        (["Mario Rossi", "Maria Rossi"], "Maria Rossi met Mario Rossi.", ["Maria Rossi", "Mario Rossi"]),
        (["EOS R5"], "I bought a Canon EOS R5 today.", ["EOS R5"]),
        (["MAP2K1"], "MAP1K2 rose.", []),
        (["Formula One"], "Mix the formula first.", []),
        (["Chromosome 2"], "The cell has two chromosomes.", []),
        (["Article 5"], "In this article five authors argue.", []),
        (["Channel 4"], "They channel four million into it.", []),
        ([{"name": "Jackson", "label": "GPE"}], "Police said Mr. Jackson was arrested.", []),
        (["Jackson"], "Police said Mr. Jackson was arrested.", ["Jackson"]),
        (
            [{"name": "Apple", "description": "A fruit of a tree"}],
            "Shares of Apple rose after the launch.",
            [],
        ),
        (["allergy"], "They are allergic to change.", []),
        (["Reading, England"], "He is in England reading books.", []),
        (["Johnson, Smith & Co"], "They hired Smith Johnson.", []),
        (["Zentrix Ltd"], "We paid Zentrix S.p.A. in May.", []),
        (["Left-to-right shunt"], "He has a [right-to-left shunt].", []),
        (["CD4+ CD8- T cell"], "They saw [CD4- CD8+ T cells].", []),
        (["Rh+ blood"], "He has [Rh(−) blood].", []),
        (["iPhone X"], "They sold 10 iPhones.", []),
        (["Male infertility"], "She has [female infertility].", []),
        (["HER2-positive breast cancer"], "She has [HER2-negative breast cancer].", []),
        (["Upper Quenlor Valley"], "They farm in [Lower Quenlor Valley].", []),
        (["Rh+ blood"], "He has [Rh- blood].", []),
        (["Article 6(1)"], "Under [Article 1(6)] it is void.", []),
        (["Smith v. Jones"], "The court cited [Jones v. Smith].", []),
        (["London to Paris"], "She booked [Paris to London].", []),
        (["Vexaban 2.5 mg"], "She takes [Vexaban 25 mg].", []),
        (["Section 1.12"], "See [Section 11.2].", []),
        (["1,1,1-trichloroethane"], "It is [1,1,2-trichloroethane].", []),
        pytest.param(["Blood group AB"], "They drew [blood].", [], marks=LIMIT),
        (["上海"], "[海上]", []),
        (["Boston", "Chicago"], "She joined Boston Dynamics.", []),
        (["synapse"], "The chromosomes fail to complete synapsis.", []),
        (["pin"], "A pine grew among the pines.", []),
        (["rate"], "They saw a [rat].", []),
        ([{"name": "Gen", "label": "gene"}], "Mutations in these genes are rare.", []),
        (["Lymphocytosis"], "It was found in lymphocytes.", []),
        (["Hypokalemia"], "He has [hyperkalemia].", []),
        (["Prednisone"], "She takes [prednisolone].", []),
        (["Ethanol"], "It was washed in [methanol].", []),
        (["Austrian Airlines"], "We flew with Australian Airlines.", []),
        (["Daniel Martin"], "We hired Daniela Martin.", []),
        (["Robert Klein"], "We hired Roberta Klein.", []),
        (["Rupa Company Ltd."], "The rupee fell.", []),
    ],
)
def test_names_that_are_nearly_alike_stay_apart(entries, text, expected):
    found = links_in(with_list(entries), text)
    assert [(name.rstrip("."), entity) for name, entity in found.items()] == [
        (name, name) for name in expected
    ]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("Hypertension", "hypertention"),
        ("Zentrix Inc.", "Zentrix Corp"),
        ("Smith v. Jones", "Smith v Jones"),
        ("ER-positive HER2-negative cancer", "HER2-negative ER-positive cancer"),
        ("left and right ventricles", "right and left ventricles"),
        ("nonpolyposis colon cancer", "non-polyposis colon cancer"),
        ("Zentrix KX450 pump KX450", "Zentrix pump KX-450"),
    ],
)
def test_a_slip_is_no_other_name(name, written):
    assert links_in(with_list([name]), f"They wrote [{written}].") == {written: name}


def test_a_defined_abbreviation_is_a_mention_of_its_own():
    nlp = with_list([{"name": "Quenlor syndrome", "aliases": ["QS (Quenlor syndrome)"]}])
    assert list(links_in(nlp, "Quenlor syndrome (QS) is rare.")) == ["Quenlor syndrome", "QS"]


def test_a_listed_name_beats_the_broader_one_that_an_encyclopedia_has_for_it():
    nlp = with_list(["Angiotensin", {"id": "2", "name": "hypertensin", "aliases": ["Angiotensin II"]}])
    assert links_in(nlp, "We gave [angiotensin II].") == {"angiotensin II": "2"}


def test_an_exact_alias_speaks_for_its_entity_whatever_the_judge_likes():
    entry = {"name": "Pancreatic Neoplasms", "aliases": ["Pancreatic Cancer"]}
    senses = with_list([entry]).get_pipe(NAME)._linker.gazetteer.senses(["Pancreatic Cancer"])
    near = senses.features.copy()
    near[:, MATCH_FEATURES.index("same_stems")] = 0
    both = [
        np.tile(array, 2) for array in (senses.mention, senses.row, senses.group, senses.uses, senses.trust)
    ]
    names, features = np.array(["near", "exact"]), np.vstack([near, senses.features])
    likes_near = Judge(MATCH_FEATURES, [np.zeros((len(MATCH_FEATURES) + 1, 1), np.float32)])
    likes_near.layers[0][[MATCH_FEATURES.index("same_stems"), -1], 0] = -2, 5
    (matches,) = NameSenses(both[0], names, *both[1:], features).judged(likes_near, 1)
    assert matches.name == "exact" and matches.logit == pytest.approx(5)


def test_no_correction_puts_a_near_name_before_an_exact_one():
    linker = with_list(["Quenlor Pump", "Quenlor Pump Pro"]).get_pipe(NAME)._linker
    lenient = linker.judges.matcher.corrected({"same_stems": -20.0, "bias": 20.0})
    senses = linker.gazetteer.senses(["Quenlor Pump", "Quenlor Pmup"])
    (exact, near), before = senses.judged(lenient, 2), senses.judged(linker.judges.matcher, 2)
    assert len(exact.rows) == 2 and exact.logits == pytest.approx(before[0].logits)
    assert near.logit > before[1].logit + 10


@pytest.mark.parametrize("name", ["breast carcinoma", "lung carcinoma"])
def test_a_shortened_name_leans_to_the_entity_that_the_text_names_in_full(name):
    nlp = with_list(["breast carcinoma", "lung carcinoma"])
    doc = nlp.make_doc(f"{name} came first, and then the carcinoma")
    spans = [(0, len(name)), (doc[-1].idx, len(doc.text))]
    assert [link.entity for link in nlp.get_pipe(NAME).link_spans([doc], [spans])[0]] == [name, name]


def test_the_written_name_is_found_among_many_with_its_words():
    names = [f"Zentrix ({letter}{other} branch)" for letter in "ABCDEFGH" for other in "aeiouy"]
    assert links_in(with_list([*names, "Zentrix SpA"]), "[Zentrix SpA]") == {"Zentrix SpA": "Zentrix SpA"}


def test_an_article_does_not_rule_a_namesake_out():
    paper = {"name": "The Quenlor", "description": "A daily newspaper"}
    nlp = with_list([paper, {"name": "Quenlor", "description": "An insurance company"}])
    doc = nlp.make_doc("She is a reporter at the Quenlor newspaper.")
    ((link,),) = nlp.get_pipe(NAME).link_spans([doc], [[(25, 32)]])
    assert "The Quenlor" in dict(link.candidates[:2])


def test_a_region_without_a_population_beats_a_village_of_its_name(tmp_path):
    towns = [f"t{number},Mill {number},Town in Vexmoria,{1000 + number}\n" for number in range(60)]
    rows = ["region,Vexmoria,,\n", "village,Vexmoria,,2000\n", "farm,Quenlor,,\n", "city,Quenlor,,90000\n"]
    (source := tmp_path / "places.csv").write_text(
        "".join(["id,name,description,popularity\n", *rows, *towns])
    )
    build_kb_folder([source], tmp_path / "kb", BuildOptions(), print)
    nlp = spacy.blank("en")
    nlp.add_pipe(NAME, config={"kb": str(tmp_path / "kb")})
    assert links_in(nlp, "It rained in [Vexmoria].") == {"Vexmoria": "region"}
    assert links_in(nlp, "It rained in [Quenlor].") == {"Quenlor": "city"}


def test_a_label_on_a_near_miss_is_not_counted_for_the_listed_name():
    names = ("Mario Rossi", "Maria Rossi", "Zentrix Ltd", "Zentrix GmbH")
    assert len({phrase_of(normalize(name), True) for name in names}) == len(names)


@pytest.mark.parametrize(
    ("language", "name", "text", "found"),
    [
        ("en", "heart failure", "He died of heart failure.", "heart failure"),
        ("en", "Notion", "The minutes are kept in Notion now.", "Notion"),
        ("en", "Lymphocytosis", "It was found in lymphocytes.", None),
        ("en", "energy", "We want an energetic person.", None),
        ("en", "Reading, England", "He is in England reading books.", None),
        ("fr", "cancer du sein", "Elle a un cancer du sein.", "cancer du sein"),
        ("ru", "сахарный диабет", "Лечение сахарного диабета дорого.", "сахарного диабета"),
        ("ar", "مصر", "سافر إلى سوريا ومصر أمس.", "ومصر"),
        ("ja", "京都", "兄は東京都で働いている。", None),
    ],
)
def test_a_pattern_holds_against_the_spotter(monkeypatch, language, name, text, found):
    settle, wrong_logit = SpotPatterns.settle, -5 if found else 5

    def settle_wrong_opinion(patterns, logits):
        is_whole = patterns.matched["name_by_root"] > WHOLE
        return settle(patterns, np.where(is_whole, wrong_logit, logits))

    monkeypatch.setattr(SpotPatterns, "settle", settle_wrong_opinion)
    assert links_in(with_list([name], language), text) == ({found: name} if found else {})


@pytest.mark.parametrize(
    ("language", "names", "text", "found"),
    [
        ("fr", ["mucoviscidose", "Crédit Agricole"], "La mucoviscidose est rare.", ["mucoviscidose"]),
        ("fr", ["Orange", "Société générale"], "Il mange une orange.", []),
        ("ru", ["Магнит", "Красная площадь"], "Он повесил магнит на холодильник.", []),
        ("ru", ["Новая газета"], "На столе лежит новая газета.", []),
        ("es", ["La Caixa"], "Trabaja en la Caixa.", ["la Caixa"]),
        ("de", ["Die Zeit", "Der Spiegel"], "Ich habe die Zeit vergessen.", []),
        pytest.param(
            "fr",
            ["Mucoviscidose", "Fièvre jaune"],
            "La mucoviscidose est rare.",
            ["mucoviscidose"],
            marks=LIMIT,
        ),
        pytest.param(
            "ru", ["Сахарный диабет"], "Лечение сахарного диабета дорого.", ["сахарного диабета"], marks=LIMIT
        ),
    ],
)
def test_outside_english_a_term_links_and_a_proper_name_needs_its_capital(language, names, text, found):
    assert list(links_in(with_list(names, language), text)) == found


def test_a_capital_does_not_overrule_what_an_everyday_word_is_said_to_be():
    nlp = with_list([{"name": "Bridge", "label": "product", "description": "A card game"}])
    assert links_in(nlp, "They live in Bridge, near Canterbury.") == {}


def test_a_lenient_correction_does_not_replace_a_listed_symbol_by_its_unknown_long_form():
    nlp = with_list(["QLR2", "quenlorin receptor"])
    text = "We studied quiescent ligand receptor 2 (QLR2). Levels of [QLR2] rose."
    for lessons in (Lessons(), Lessons(matcher={"bias": 8.0})):
        nlp.get_pipe(NAME)._linker.lessons = lessons
        assert links_in(nlp, text) == {"QLR2": "QLR2"}


def test_an_alias_hides_nothing_of_what_it_usually_stands_for():
    bare, aliased = (
        with_list([{"name": "United States", "aliases": aliases}])
        .get_pipe(NAME)
        ._linker.gazetteer.match(["US"])[0]
        for aliases in ([], ["US"])
    )
    assert (
        aliased.name == "US" and aliased.feature("usual_title_share") == bare.feature("usual_title_share") > 0
    )


def test_what_an_alias_usually_stands_for_does_not_outweigh_a_namesake():
    city = {"name": "Mumbai", "aliases": ["Bombay"], "description": "City in India"}
    nlp = with_list([city, {"name": "Bombay", "description": "Town in New York"}])
    assert links_in(nlp, "The town of [Bombay] in New York voted.") == {"Bombay": "Bombay"}


@pytest.mark.parametrize(
    ("key", "name", "text"),
    [
        ("Jaguar_Cars", "Jaguar", "He drives a [Jaguar] built in Coventry."),
        ("James_Cook", "Cook", "Our plumber, Mr. [Cook], fixed the sink."),
    ],
)
def test_an_alias_that_wikipedia_has_anyway_changes_nothing(key, name, text):
    nlp = spacy.blank("en")
    linker = nlp.add_pipe(NAME)
    linker.add_entity("my:jaguar", name="Jaguar", description="Our build server")
    before = links_in(nlp, text)
    linker.add_alias(key, name)
    assert links_in(nlp, text) == before


def score_beside_wikipedia(entries, alias):
    """That the alias is any of the entries, which all have it. They are a name and a description by id."""
    nlp = spacy.blank("en")
    linker = nlp.add_pipe(NAME)
    for key, (name, description) in entries.items():
        linker.add_entity(key, name=name, description=description, aliases=[alias])
    ((link,),) = linker.link_spans([nlp.make_doc(f"{alias} chose a new leader.")], [[(0, len(alias))]])
    return sum(score for key, score in link.candidates if key in entries)


@pytest.mark.parametrize("ids", ["ab", "ba"])
def test_a_listed_country_is_the_one_of_its_title_whatever_its_id(ids):
    entries = [("Lebanon", "Country"), ("Lebanon", "City in Pennsylvania")]
    assert score_beside_wikipedia(dict(zip(ids, entries, strict=True)), "Lebanon") > 0.95


@pytest.mark.parametrize(
    "entry",
    [("Florida", "Department of Uruguay"), ("Lebanon", "City in Ohio"), ("Equatorial Guinea", "Country")],
)
def test_another_place_is_not_taken_for_the_article_of_its_name(entry):
    assert score_beside_wikipedia({"a": entry}, entry[0].split()[-1]) < 0.9
