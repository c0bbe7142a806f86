import pytest

from temperwalk import read_prices


@pytest.mark.parametrize("header", ["Date,AAA,Date,BBB", "Date,AAA,Date.1,BBB", ",AAA,,BBB\nDate,Close,Date,Close"])
@pytest.mark.parametrize("month", ["2024-01-", "202401"])
def test_assets_with_dates_of_their_own_are_never_misaligned(tmp_path, header, month):
    path = tmp_path / "pairs.csv"
    path.write_text(f"{header}\n{month}02,10,{month}02,20\n{month}03,11,{month}04,21\n")
    with pytest.raises(ValueError, match="different dates in columns 1 and 3"):
        read_prices(path)


@pytest.mark.filterwarnings("ignore:column 'Date' is left out")
def test_a_repeated_column_of_the_same_dates_is_harmless(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("Date,AAA,Date,BBB\n2024-01-02,10,2024-01-02,20\n2024-01-03,11,2024-01-03,21\n")
    assert read_prices(path).to_dict("list") == {"AAA": [10, 11], "BBB": [20, 21]}
