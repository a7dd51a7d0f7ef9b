from spacy_el.evaluation.metrics import compute_metrics, format_metrics
from spacy_el.evaluation.outcomes import Outcome
from spacy_el.evaluation.report import render_report
from tests.chromium import overflows
from tests.evaluation.test_evaluation import evaluated

N_LINES = """cell => {
    const range = new Range();
    range.selectNode(cell.firstChild);
    return range.getClientRects().length;
}"""


def test_the_report_can_be_read_at_any_width(tab):
    candidates = (("Paris_Saint-Germain_Football_Club_(women)", 0.6), ("Paris,_Texas", 0.2))
    wrong = Outcome(12, 17, "Paris,_Texas", candidates[0][0], 0.6, candidates, "Paris", frequency=3)
    documents = [evaluated("We drove to Paris for the weekend. " * 5, [wrong], [], name="diary-12")]
    tab.set_content(render_report(documents, format_metrics(compute_metrics(documents, str))))
    for width in (320, 412, 800, 1280):
        tab.set_viewport_size({"width": width, "height": 740})
        assert not overflows(tab), width
        assert tab.locator("pre").evaluate("summary => summary.scrollWidth <= summary.clientWidth"), width
        for short in ("diary-12", "Paris,_Texas"):
            cell = tab.get_by_role("cell").get_by_text(short, exact=True).first
            assert cell.evaluate(N_LINES) == 1, width
