import pytest

from temperwalk.readers import read_attributes


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (path := tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return read_attributes(path, **options)

    return read_text


@pytest.mark.parametrize("assets", [(), ("NA", "0700")])
@pytest.mark.parametrize(
    "text",
    [
        "Ticker,Sector,Cap\nNA,Tech,0.125\n0700,Oil,0.05\n",
        "Fund attributes, as of March\n\nSector,Symbol,Cap (%)\nTech,NA,12.5\nOil,0700,5\n,Total,17.5\n",
        ";SECTOR;cap\nNA;Tech;12,5 %\n0700;Oil;5 %\n",
        "Ticker,Sector,Cap\n,,(bps)\nNA,Tech,1250\n0700,Oil,500\n",
        'Ticker,Sector,Cap (bps),Beta\nNA,Tech,"1,250",1.1\n0700,Oil,500,0.9\n',
    ],
)
def test_layouts_and_units_give_the_same_columns(read, text, assets):
    table = read(text, assets=assets)
    assert table.groups("sector") == {"NA": "Tech", "0700": "Oil"}
    assert table.numbers("Cap") == {"NA": 0.125, "0700": 0.05}


def test_faults_matter_only_in_the_rows_of_assets(read):
    text = "Ticker,ESG\nAAA,70\nBBB,n/a\nZZZ,unrated\n"
    assert read(text, assets=["AAA", "BBB"]).numbers("ESG") == {"AAA": 70}
    with pytest.raises(ValueError, match="line 4, column 'ESG': 'unrated' isn't a number"):
        read(text, assets=["AAA", "ZZZ"]).numbers("ESG")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Ticker,ESG\nAAA,70\nAAA,71\n", "line 3: 'AAA' has a second, different 'ESG'"),
        ("Ticker,ESG,ESG\nAAA,70,71\n", "could be any of the columns"),
        ("AAA,70\nBBB,71\n", "expected a header"),
        ("Beta,ESG\n1.1,70\n0.9,71\n", "no column has the assets' names"),
    ],
)
def test_errors(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text).numbers("ESG")
