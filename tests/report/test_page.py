"""The report as a reader uses it, in Chromium."""

import json
import re
from urllib.parse import urlencode

import pytest

from lsproxy.runs.log import RunLog
from lsproxy.runs.report import page
from tests.manual import text_of
from tests.report.browser import PROGRAM, Report, chromium, words
from tests.report.logs import add_run, call, many, result, span

pytest.importorskip("playwright")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="Chromium is not on PATH")


@pytest.fixture(scope="module")
def tab():
    # Not for the session: Playwright's event loop would stand in the way of other tests' own.
    with chromium() as browser:
        yield Report(browser.new_page(viewport={"width": 1400, "height": 900}, offline=True))


@pytest.fixture
def report(tab):
    tab.problems.clear()
    yield tab
    assert tab.problems == []
    tab.page.goto("about:blank")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    def write(*runs, **fields):
        state = tmp_path_factory.mktemp("state")
        ids = [add_run(state, results, **fields) for results in runs]
        with RunLog(state) as log:
            page.write(state / "report.html", [page.Side(log, id) for id in ids])
        return state / "report.html"

    return write


@pytest.fixture(scope="module")
def shop(written):
    agent = [
        call("Is a zip covered?", "Yes, zips are.", parent="agent", started=0.5, seconds=0.5),
        span("search", "retriever", "agent", outputs={"hits": ["warranty.md"]}),
        span("agent", seconds=1),
    ]
    judge = [call("Grade this", "Too curt", cost=0.25, replayed=False, name="judge")]
    verdict = [
        {"key": "accuracy", "score": 0.25, "comment": "It omits the deadline."},
        {"key": "tone", "value": "curt"},
        {"key": "pass", "score": 0},
    ]
    return written(
        [
            result("test_warranty", scores={"accuracy": 1}, spans=agent),
            result(
                "test_refund",
                "failed",
                seconds=3,
                error="AssertionError: no deadline",
                inputs={"question": "Can I return a tent?"},
                outputs={"answer": "Sure."},
                reference_outputs={"answer": "Within 30 days."},
                spans=[call(cost=0.5, replayed=False)],
                evaluator_spans=judge,
                feedback=verdict,
            ),
            result("test_local", suite="models", spans=[call(cost=None, replayed=False)]),
            result("test_later", "skipped", error="Not written yet"),
            *(
                result(
                    "test_sampled",
                    "passed" if score else "failed",
                    {"accuracy": score},
                    seconds=0.1,
                    repetition=n,
                    outputs={"answer": f"Sample {n + 1}"},
                )
                for n, score in enumerate([1, 0, 0.5])
            ),
        ],
        git={"commit": "0123456789abcdef", "branch": "tents"},
    )


def test_it_sums_a_run_up(report, shop):
    report.open(shop)
    assert "tents · 0123456" in words(report.page.locator("#runs"))
    outcomes = "4 passed · 2 failed · 1 skipped, with repetitions"
    assert report.card("Pass rate") == f"Pass rate 66.7% {outcomes}"
    assert report.card("accuracy") == "accuracy 0.55 ± 0.45 · 0 to 1 · 5 scores"
    bins = report.page.locator(".histogram").get_attribute("aria-label")
    assert bins == "Counts from 0 to 1: 1, 0, 1, 0, 0, 1, 0, 0, 0, 2"
    assert report.card("tone") == "tone curt 1 curt"
    assert report.card("LLM calls") == "LLM calls 4 1 replayed · 3 live · 168 tokens"
    assert "2/3 passed accuracy 0.5 ± 0.5" in words(report.row("test_sampled"))
    assert "Yes, zips are." in words(report.row("test_warranty"))
    assert "Not written yet" in words(report.row("test_later"))


def test_an_unknown_price_is_not_zero(report, shop):
    report.open(shop)
    cost = "Cost ≥ $0.75 spent saved $0.002 · 1 call unpriced · evaluators $0.25"
    assert report.card("Cost") == cost
    assert "1 live unknown" in words(report.row("test_local"))
    assert "price unknown" in words(report.select("test_local"))
    assert report.search("test_local").card("Cost").startswith("Cost unknown spent")


def test_filters_and_orders(report, shop):
    report.open(shop)
    for control, label, names in [
        ("Outcome", "Passed", "warranty local"),
        ("Outcome", "Failed or error", "refund sampled"),
        ("Outcome", "Passed only sometimes", "sampled"),
        ("Outcome", "Skipped", "later"),
        ("Calls", "Called live", "refund local"),
        ("Calls", "Wholly replayed", "warranty"),
        ("Calls", "Price unknown", "local"),
        ("Suite", "models", "local"),
        ("Order", "Failures first", "refund sampled warranty local later"),
        ("Order", "Slowest first", "refund warranty local later sampled"),
        ("Order", "Costliest first", "refund warranty local later sampled"),
        ("Order", "Lowest accuracy first", "refund sampled warranty local later"),
        ("Order", "Highest accuracy first", "warranty sampled refund local later"),
    ]:
        assert report.choose(control, label).names() == [f"test_{n}" for n in names.split()], label
        report.page.get_by_role("combobox", name=control).select_option("")


def test_search_reads_prompts_answers_errors_and_scores(report, shop):
    report.open(shop)
    for text, names in [
        ("ZIP covered", "warranty"),
        ("warranty.md", "warranty"),
        ('"too curt"', "refund"),
        ('"curt too"', ""),
        ("omits AssertionError", "refund"),
        ("accuracy<0.5", "refund"),
        ("accuracy<=0.5 sample", "sampled"),
        ("score=1", "warranty"),
        (".*(", ""),
    ]:
        assert report.search(text).names() == [f"test_{n}" for n in names.split()], text
    assert report.page.get_by_text("No test matches.").is_visible()
    assert words(report.page.locator("#count")) == "0 of 5 tests"


def test_the_searches_in_the_manual(report, written):
    manual = text_of("docs/report.md")
    searches = re.findall(r"(?m)^\| `(.+?)` \|", manual.split("## Search")[1].split("\n## ")[0])
    wanted = [call("Can I get a refund on a tent?", "Within 30 days.")]
    report.open(
        written(
            [
                result("test_wanted", scores={"correctness": 0.1}, spans=wanted),
                result("test_other", scores={"correctness": 1}, spans=[call("A tent", "Days 30")]),
            ]
        )
    )
    assert len(searches) == 4
    for search in searches:
        assert report.search(search).names() == ["test_wanted"], search


def test_a_test_shows_its_values_feedback_and_judge(report, shop):
    panel = report.open(shop).select("test_refund")
    for text in ("no deadline", "return a tent?", "Within 30 days.", "0.25 It omits the deadline."):
        assert text in words(panel)
    assert "$0.50 spent" in words(panel) and "Too curt" not in words(panel)
    panel.get_by_text("Evaluators' traces").click()
    panel.get_by_text("Too curt").wait_for()

    panel = report.select("test_sampled")
    assert "Sample 2" in words(panel)
    panel.get_by_role("button", name="passed 3").click()
    panel.get_by_text("Sample 3").wait_for()


def test_the_waterfall_nests_spans_and_draws_them_to_scale(report, shop):
    panel = report.open(shop).select("test_warranty")
    names = panel.locator(".span .name")
    assert names.all_text_contents() == ["test_warranty", "agent", "search", "chat"]
    root, agent, search, chat = (name.bounding_box()["x"] for name in names.all())
    assert root < agent < search == chat
    whole, _, quarter, half = (bar.bounding_box() for bar in panel.locator(".span i").all())
    assert quarter["width"] == pytest.approx(whole["width"] / 4, abs=1)
    assert half["x"] == pytest.approx(whole["x"] + whole["width"] / 2, abs=1)
    assert (
        words(panel.locator(".conversation")) == "user Is a zip covered? assistant Yes, zips are."
    )
    names.nth(2).click()
    assert '["warranty.md"]' in words(panel.locator(".selected"))


def test_the_keyboard_alone_is_enough(report, shop):
    keyboard = report.open(shop).page.keyboard
    for key in ("ArrowDown", "j"):
        keyboard.press(key)
    report.showing("test_refund")
    keyboard.press("/")
    keyboard.type("zip")
    assert report.settled().names() == ["test_warranty"]
    keyboard.press("Enter")
    keyboard.press("Enter")
    report.page.wait_for_selector("#test:focus")
    for key in ("Tab", "Tab", "ArrowUp"):
        keyboard.press(key)
    assert "warranty.md" in words(report.page.locator(".selected"))
    keyboard.press("Escape")
    assert report.page.locator("#test").is_hidden() and report.page.locator("#list:focus").count()


def test_the_address_keeps_the_view(report, shop):
    report.open(shop).choose("Outcome", "Failed or error").select("test_refund")
    view = urlencode({"outcome": "failed", "test": "tests/test_shop.py::test_refund"})
    report.page.wait_for_url(f"{shop.as_uri()}#{view}")
    report.page.reload()
    assert report.settled().names() == ["test_refund", "test_sampled"]
    report.showing("test_refund")


def test_the_theme_follows_the_system_until_it_is_switched(report, shop):
    def is_dark():
        colour = report.page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    for scheme in ("dark", "light"):
        report.page.goto("about:blank")
        report.page.emulate_media(color_scheme=scheme)
        report.open(shop)
        assert is_dark() == (scheme == "dark")
        report.page.get_by_role("button", name="Dark theme").click()
        assert is_dark() == (scheme == "light")


def test_two_runs_side_by_side(report, written):
    def run(later):
        return [
            result("test_same", scores={"f1": 0.5}, outputs=dict.fromkeys("ba" if later else "ab")),
            result("test_broke", "failed" if later else "passed"),
            result("test_mended", "passed" if later else "error"),
            result("test_rescored", scores={"f1": 1 if later else 0.5}),
            result("test_reworded", spans=[call(answer="." * 300 + ("New" if later else "Old"))]),
            result("test_added") if later else result("test_removed", "failed"),
        ]

    report.open(written(run(False), run(True)))
    assert report.card("Pass rate").startswith("Pass rate ▲ 16.67 points A 66.7%")
    assert re.match(r"f1 ▲ 0.25 A 0.5 .* B 0.75 ", report.card("f1"))
    for label, names in [
        ("Regressed", "broke"),
        ("Fixed", "mended"),
        ("Score changed", "rescored"),
        ("Only in A", "removed"),
        ("Only in B", "added"),
        ("Answer changed", "reworded"),
        ("Any change", "broke mended rescored reworded removed added"),
    ]:
        assert report.choose("Change", label).names() == [f"test_{n}" for n in names.split()], label
    replies = report.select("test_reworded").locator(".reply .text").all_text_contents()
    assert [reply.strip(".") for reply in replies] == ["Old", "New"]
    assert "Not in this run." in words(report.select("test_added"))


def test_markup_and_escapes_stay_text(report, written):
    text = (
        '</script><!--<script><img src=x onerror="alert(1)">{{ 7*7 }}&lt;\x1b[31m\u202e\ud800\0😀'
    )
    shown = text.partition("\x1b")[0] + r"\x1b[31m\u202e\ud800\x00" + "😀"
    talk = call(text, text, name=text, error=text, metadata={text: text})
    talk["llm"]["model"] = text
    everywhere = result(
        text,
        "failed",
        suite=text,
        error=text,
        inputs={text: text},
        outputs={text: text},
        feedback=[{"key": text, "value": text, "comment": text}],
        spans=[talk],
    )
    report.open(written([everywhere], name=text, git={"branch": text}))
    assert report.names() == [shown]
    panel = report.select(shown)
    assert panel.locator(".message .text").all_text_contents() == [shown, shown]
    assert report.page.title() == f"{shown} · lsproxy report"
    seen = report.page.locator("body").inner_text()
    assert seen.count("<img") == seen.count(shown) > 20
    assert report.page.locator("img").count() == 0
    assert report.search("</script><!--").names() == [shown]


def test_the_policy_refuses_other_scripts_and_any_request(report, shop):
    refused = report.open(shop).page.evaluate(
        """async () => {
            const refused = new Set();
            addEventListener("securitypolicyviolation", (e) => refused.add(e.effectiveDirective));
            try { document.body.innerHTML = "<b>"; } catch {}
            new Image().src = "data:image/gif,";
            await fetch("data:,").catch(() => {});
            await new Promise((resolve) => setTimeout(resolve, 200));
            return [...refused].sort();
        }"""
    )
    assert refused == ["connect-src", "img-src", "require-trusted-types-for"]
    report.problems.clear()


def test_odd_values_and_traces_are_shown_as_they_are(report, written):
    nested = {"id": 2**70 + 1, "ratio": float("nan"), "text": 'a, "b" {c} [d], \\' * 4, "no": []}
    loop = [span("a", parent="b"), span("b", parent="a"), span("orphan", parent="gone")]
    deep = [span(str(n), parent=str(n - 1) if n else None) for n in range(3000)]
    scores = {"__proto__": 1, "constructor": float("inf"), "big": 1e200}
    odd = result("test_odd", scores=scores, inputs={"order": nested}, spans=loop)
    long = result("test_long", outputs={"answer": "word " * 20_000 + "end"}, spans=deep)
    panel = report.open(written([odd, long])).select("test_odd")
    assert panel.locator(".boxes dd").text_content() == json.dumps(nested, indent=2)
    assert sorted(panel.locator(".name").all_text_contents()) == ["a", "b", "orphan", "test_odd"]
    assert report.card("__proto__") == "__proto__ 1 1 score"
    assert report.card("constructor") == "constructor Infinity 1 Infinity"

    panel = report.select("test_long")
    assert panel.locator(".span").count() == 3001
    panel.locator(".boxes .more").click()
    assert panel.locator(".boxes dd").text_content() == long["outputs"]["answer"]


def test_an_empty_or_damaged_report_says_so(report, written):
    path = written([])
    assert words(report.open(path).page.locator("#count")) == "0 tests"
    path.write_bytes(path.read_bytes().replace(b'id="headings">', b'id="headings">AAAA'))
    report.page.reload()
    report.page.get_by_text("This report cannot be read").wait_for()
    report.page.goto("about:blank")
    report.problems.clear()


def test_ten_thousand_tests_keep_few_rows_in_the_page(report, written):
    report.open(written(many(10_000)))
    assert report.card("Pass rate") == "Pass rate 90% 9,000 passed · 1,000 failed"
    assert len(report.names()) < 40
    report.page.locator("#list").evaluate("list => list.scrollTop = list.scrollHeight / 2")
    report.row("test_parcel[5001]").wait_for()

    # Rows this tall outgrow the tallest element that a browser lays out, as a million would.
    for height in ("58px", "5000px"):
        report.page.locator("#list").evaluate("(l, h) => l.style.setProperty('--row', h)", height)
        for key, name in (("End", "test_parcel[9999]"), ("Home", "test_parcel[0]")):
            report.page.keyboard.press(key)
            report.showing(name)
            row = report.row(name).bounding_box()
            assert row["y"] < 900 and row["y"] + row["height"] > 300

    assert report.search("p7431x").names() == ["test_parcel[7431]"]
    report.search("").choose("Outcome", "Failed or error")
    assert words(report.page.locator("#count")) == "1,000 of 10,000 tests"
