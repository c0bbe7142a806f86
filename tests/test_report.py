"""The committee's page, read back as a browser would parse it."""

import base64
import datetime
from html.parser import HTMLParser
from xml.etree import ElementTree

import attrs
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import temperwalk as tw
from temperwalk import plots
from temperwalk.portfolio import order_list, out_of_sample, sample_moments

NAMES = ["<script>x</script>", "$x^$ & co", "トヨタ\x01", '"><img src=x>']
MU = dict(zip(NAMES, [0.3, 0.2, 0.1, 0.0], strict=True))
STEPS = np.random.default_rng(0).normal(0, 0.01, (60, 4))
PRICES = pd.DataFrame(70 * (1 + STEPS).cumprod(axis=0), pd.bdate_range("2024", periods=60), NAMES)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.rows, self.pictures, self.text = set(), [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        if tag == "img":
            kind, data = dict(attributes)["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            self.pictures.append({text.strip() for text in ElementTree.fromstring(base64.b64decode(data)).itertext()})

    def handle_data(self, data):
        self.text += data
        if self.lasttag == "td" and data.strip():
            self.rows[-1].append(data)


def solved(k=2, **options):
    return tuple(pose(MU, 0.01 * np.eye(4), k, **options) for pose in (tw.select_portfolio, tw.fund_problem))


@pytest.fixture
def report(tmp_path):
    def write(*arguments, **options):
        plots.write_report(tmp_path / "report.html", *arguments, **options)
        return Page(tmp_path / "report.html")

    return write


def test_a_full_page_has_the_figures_and_keeps_text_as_text(report):
    groups = ["<b>", "<b>", "$y^$", "$y^$"]
    limits = [tw.GroupWeight(groups, None, 0.7, name='"<i>'), tw.GroupCount(groups, None, 2, name='"<i>')]
    holdings = {NAMES[3]: 0.9, "<u>": 0.1}
    options = {"holdings": holdings, "dropped": ["<u>"], "benchmark": [0.25] * 4, "constraints": limits}
    portfolio, problem = solved(min_weight=0.1, **options)
    orders = order_list(problem, portfolio.weights, [44, 10, 10, 10], 1000)
    holdout = out_of_sample(portfolio, sample_moments(PRICES[30:]), NAMES, problem.benchmark)
    page = report(portfolio, problem, orders=orders, holdout=holdout, history=PRICES, title="</title><a>")

    assert not page.tags & {"script", "a", "b", "i", "u", "link"}
    assert "</title><a>" in page.text and "is proven optimal" in page.text
    assert ['"<i>: <b>', "\N{EN DASH}", "70.00%", "70.00%", "0.00%", "Binding", "-0.136", "66.00%"] in page.rows
    assert ['"<i>: $y^$', "\N{EN DASH}", "30.00%", "70.00%", "40.00%", "Kept", "\N{EN DASH}", "30.00%"] in page.rows
    assert ['"<i>: <b> (names)', "\N{EN DASH}", "1", "2", "1", "Kept", "\N{EN DASH}", "1"] in page.rows
    assert [NAMES[0], "Buy", "15", "44.00", "660.00", "0", "15", "66.00%"] in page.rows
    assert any(row[:2] == ["<u>", "Sell"] for row in page.rows)
    assert any(row[:1] == ["Volatility"] and row[2] == f"{holdout.volatility:.2%}" for row in page.rows)
    growth, by_group, by_name = page.pictures
    assert {"Benchmark", "Holdout"} <= growth and {"<b>", "$y^$", "Limit"} <= by_group
    assert {NAMES[0], NAMES[3], "トヨタ\N{REPLACEMENT CHARACTER}"} <= by_name


def test_names_alone_and_an_unfinished_search(report):
    portfolio, problem = solved(holdings=[NAMES[0], NAMES[3]], groups=list("aabb"), max_per_group=2)
    page = report(attrs.evolve(portfolio, stop_reason="interrupted", objective=-1.0, lower_bound=-1.25), problem)
    assert "has one under -1.25: a gap of 0.25 (25%)" in page.text
    assert "not proven optimal" in page.text and "interrupted" in page.text
    assert [NAMES[3], "Sell"] in page.rows and [NAMES[1], "Buy"] in page.rows and [NAMES[1], "50.00%"] in page.rows


def test_weights_that_break_a_limit_are_shown_to(report):
    page = report(solved()[0], solved(exclude=NAMES[0], holdings={NAMES[0]: 0.5, NAMES[2]: 0.5})[1])
    assert "break 1 of the limits" in page.text
    assert ["Excluded names held", "\N{EN DASH}", "1", "0", "-1", "Broken"] in page.rows


@pytest.mark.parametrize(("excluded", "is_shown"), [(NAMES[:1], False), (NAMES[:2], True)])
def test_a_tracked_index_is_not_shown_as_an_excluded_name(report, excluded, is_shown):
    portfolio, problem = solved(benchmark={NAMES[0]: 1.0}, exclude=excluded, max_tracking_error=0.5)
    page = report(portfolio, problem, orders=order_list(problem, portfolio.weights, np.ones(4), 1000))
    assert ("Excluded names held" in page.text) == is_shown
    assert ["Tracking error", "\N{EN DASH}", "12.25%", "50.00%", "37.75%", "Kept", "12.25%"] in page.rows


def test_500_names_are_all_listed_and_25_are_drawn(report):
    arguments = np.linspace(0, 0.1, 500), np.eye(500), 500
    page = report(tw.select_portfolio(*arguments), tw.fund_problem(*arguments))
    assert [row[0] for row in page.rows if row[1:] == ["0.20%"]] == [str(i) for i in range(500)]
    assert sum(text.isdigit() for text in page.pictures[0]) == 25


def test_growth_compounds_the_mix_from_when_every_name_has_a_price():
    portfolio, problem = solved(benchmark={NAMES[2]: 0.5, NAMES[3]: 0.5}, risk_aversion=0.01)
    history = PRICES.drop(columns=NAMES[3])
    history.iloc[:5, 0] = np.nan
    own, index = plots.growth(portfolio, problem, history.iloc[::-1, ::-1], Figure().subplots()).lines
    assert own.get_ydata() == pytest.approx([1, *(1 + STEPS[6:, :2].mean(axis=1)).cumprod()])
    assert index.get_ydata() == pytest.approx([1, *(1 + STEPS[6:, 2]).cumprod()])


def test_a_failure_leaves_the_old_page(tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    portfolio, problem = solved()
    with pytest.raises(ValueError, match="history has no prices for '<script>"):
        plots.write_report(path, portfolio, problem, history=PRICES[NAMES[1:]])
    with pytest.raises(ValueError, match="different assets"):
        plots.write_report(path, portfolio, tw.fund_problem(np.ones(4), np.eye(4), 2))
    with pytest.raises(ValueError, match="no limit on groups"):
        plots.group_weights(portfolio, problem)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_page_names_its_date_files_estimator_and_warnings(report):
    prices = PRICES.copy()
    prices.iloc[30:, 1] /= 2
    with pytest.warns(UserWarning, match="large moves"):
        moments = sample_moments(prices)
    portfolio, problem = (pose(moments.mu, moments.sigma, 2) for pose in (tw.select_portfolio, tw.fund_problem))
    days = [datetime.date.today()]
    page = report(portfolio, problem, moments=moments, files="<b>.csv")
    assert any(f"Made on {day}" in page.text for day in [*days, datetime.date.today()])
    facts = {row[0]: row[1] for row in page.rows if row}
    assert facts["Files"] == "<b>.csv" and "b" not in page.tags
    assert facts["Estimator"].startswith("The sample mean and covariance of 59 daily simple returns from 2024-01-01")
    assert facts["Warning"].startswith("Large moves") and "for 1 warning" in page.text
    assert "Given expected returns" in report(*solved(), moments=moments).text


def test_a_page_has_the_risk_before_and_after_and_each_contribution(report):
    page = report(*solved(holdings={NAMES[3]: 1.0}, benchmark=[0.25] * 4))
    assert ["Volatility", "10.00%", "7.07%"] in page.rows and ["Tracking error", "8.66%", "5.00%"] in page.rows
    assert [NAMES[0], "50.00%", "3.54%", "50.00%", "1.25%"] in page.rows
    assert ["2 not held", *["\N{EN DASH}"] * 3, "2.50%"] in page.rows and ["All names", "7.07%", "5.00%"] in page.rows


def long_and_short(weights, **options):
    problem = tw.fund_problem(MU, 0.01 * np.eye(4), 2, min_weight=0.1, max_weight=0.8, **options)
    held = [name for name, weight in zip(NAMES, weights, strict=True) if weight]
    weights = np.array(weights)
    figures = {"trades": weights - problem.holdings, "bought": [], "sold": [], "variance": problem.variance(weights)}
    return attrs.evolve(solved()[0], weights=weights, selected=held, **figures), problem


def test_a_page_shows_shorts_exposures_and_the_limits_on_them(report):
    limits = [tw.Concentration(0.6, 0.9), tw.GroupWeight(list("aabb"), -0.9, None, name="Sector", relative=True)]
    options = {"constraints": limits, "benchmark": [0.25] * 4, "holdings": [-0.1, 0.6, 0.5, 0.0], "max_trades": 4}
    short = tw.ShortSide(1, 0.3, 0.05, 0.4, borrow_cost=0.01)
    portfolio, problem = long_and_short([0.8, 0.5, 0.0, -0.3], short=short, min_trade=0.05, **options)
    page = report(portfolio, problem)
    rows = {row[0]: row[1:] for row in reversed(page.rows) if row}
    exposures = [rows[f"{kind} exposure"] for kind in ("Long", "Short", "Net", "Gross")]
    assert exposures == [["110.00%", "130.00%"], ["10.00%", "30.00%"], ["100.00%"] * 2, ["120.00%", "160.00%"]]
    assert rows["Borrowing cost"] == ["0.10%", "0.30%"]
    assert rows["Concentration above 60%"][1:3] == ["80.00%", "90.00%"]
    assert rows["Sector: b (active)"][:2] == ["-90.00%", "-80.00%"]
    assert rows["Trade nearest its minimum"][:2] == ["5.00%", "10.00%"] and rows["Number of trades"][1] == "4"
    assert rows[NAMES[3]] == ["-30.00%", "0.00%", "25.00%", "-55.00%", "-5.00%", "-40.00%"]
    sides = [row[1] for row in page.rows if len(row) == 5 and row[1][0].isalpha()]
    assert sides == ["Sell", "Sell short", "Sell", "Cover and buy"]


def test_plots_of_a_dollar_neutral_portfolio():
    weights = [0.3, 0.2, 0.0, -0.5]
    portfolio, problem = long_and_short(weights, short=tw.ShortSide(1, 0.5, max_weight=0.5), budget=0)
    (line,) = plots.growth(portfolio, problem, PRICES, Figure().subplots()).lines
    assert line.get_ydata() == pytest.approx([1, *(1 + STEPS[1:] @ weights).cumprod()])
    ax = plots.weights(portfolio, problem, Figure().subplots(), most=2)
    assert [bar.get_width() for bar in ax.patches] == [0.3, -0.5] and ax.get_xlim()[0] <= -0.5


def test_an_exact_target_that_whole_shares_meet_nearly_is_not_marked_as_broken(report, tmp_path):
    portfolio, problem = solved(min_weight=0.1, constraints=tw.Exposure([1, 0, 0, 0], 0.6, 0.6))
    orders = order_list(problem, portfolio.weights, [7, 11, 13, 17], 100_000)
    assert orders.inexact and "Met to within a lot" in report(portfolio, problem, orders=orders).text
    assert 'class="broken"' not in (tmp_path / "report.html").read_text(encoding="utf-8")
