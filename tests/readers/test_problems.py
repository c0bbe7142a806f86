"""Problem files, against costs that are worked out from the files' own definitions."""

import bz2
import gzip
import itertools
import json
import lzma
import math
import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import temperwalk as tw
from temperwalk.readers import read_problem
from temperwalk.readers.problems import problem as building
from temperwalk.readers.problems import reading

EDGES = [(1, 2, 1.5), (2, 3, -2), (1, 4, 3), (3, 4, 4)]
ROWS = "".join(f"{i} {j} {w}\n" for i, j, w in EDGES)
quick = settings(max_examples=30, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("problems")

    def read(content, name="problem.txt", format=None, **options):
        content = json.dumps({"cost_function": content}) if isinstance(content, dict) else content
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_problem(folder / name, format, **options)

    return read


def every_state(problem):
    model = problem.model
    for values in itertools.product((model.low, 1), repeat=model.n):
        state = model.make_state(list(values))
        yield state, problem.configuration(state)


def assert_costs(problem, cost):
    for state, configuration in every_state(problem):
        assert problem.objective(problem.model.cost(state)) == pytest.approx(cost(configuration), abs=1e-9)


def minus_cut(edges):
    return lambda v: -sum(w for i, j, w in edges if v[i] != v[j])


def polynomial(terms, v):
    return sum(term["c"] * math.prod(v[i] for i in term["ids"]) for term in terms)


def broken(clauses, v):
    return [weight for weight, clause in clauses if not any(v[abs(i)] == (i > 0) for i in clause)]


def terms_of(ids, order, least=-9):
    term = st.fixed_dictionaries({"c": st.integers(least, 9), "ids": st.lists(st.sampled_from(ids), max_size=order)})
    return st.lists(term, min_size=1, max_size=6)


IDS = [0, 3, 4, 10**12]
GROUPS = st.lists(st.fixed_dictionaries({"c": st.integers(-3, 3), "terms": terms_of(IDS, 1)}), max_size=2)


@quick
@given(st.sampled_from(["ising", "pubo"]), terms_of(IDS, 2) | terms_of(IDS, 4), GROUPS, st.booleans())
def test_json_polynomials(read, kind, terms, groups, maximise):
    problem = read({"type": kind + "_grouped" * bool(groups), "terms": terms, "terms_slc": groups}, maximise=maximise)
    assert problem.objective(1) == (-1 if maximise else 1)
    assert problem.model.low == (-1 if kind == "ising" else 0)
    assert_costs(problem, lambda v: polynomial(terms, v) + sum(g["c"] * polynomial(g["terms"], v) ** 2 for g in groups))


@quick
@given(terms_of([1, -1, 5, -5, 9, -70], 3, least=0))
def test_json_clauses(read, terms):
    clauses = [(term["c"], term["ids"]) for term in terms]
    assert_costs(read({"type": "maxsat", "terms": terms}), lambda v: sum(broken(clauses, v)))


@pytest.mark.parametrize(("kind", "model"), [("ising", tw.IsingModel), ("pubo", tw.QuboModel)])
@pytest.mark.parametrize(("most_dense", "scipy"), [(500, True), (0, True), (0, False)])
def test_a_quadratic_gets_the_fastest_model_there_is(read, monkeypatch, kind, model, most_dense, scipy):
    monkeypatch.setattr(building, "_MOST_DENSE", most_dense)
    monkeypatch.setattr(building, "find_spec", lambda _: scipy)
    terms = [{"c": c, "ids": ids} for c, ids in [(2, [5, 1]), (-3, [1]), (7, []), (1, [1, 5]), (4, [8, 5])]]
    problem = read({"type": kind, "terms": terms})
    assert type(problem.model) is (model if scipy else tw.PolynomialModel)
    assert_costs(problem, lambda v: polynomial(terms, v))


def test_the_initial_configuration_is_under_the_files_ids(read):
    function = {"type": "ising", "terms": [{"c": 1, "ids": [9, 2]}], "initial_configuration": {"9": -1, "2": 1}}
    problem = read(function)
    assert problem.configuration(problem.start) == {2: 1, 9: -1}


def test_json_as_exporters_write_it(read):
    problem = read('{"Type": "PUBO", "Terms": [{"C": "2.5", "IDs": ["1", 2.0]}], "offset": 1, "version": 1.1}')
    assert_costs(problem, lambda v: 2.5 * v[1] * v[2])
    assert "'offset'" in problem.notes[0]


TERM = {"c": 1, "ids": [1]}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ({"type": "tsp"}, "not 'tsp'"),
        ({"terms": []}, "no terms"),
        ({"terms": TERM}, "terms must be a list"),
        ({"terms": [TERM, {"ids": [1]}]}, "terms[1] is"),
        ({"terms": [TERM, 3]}, "terms[1] is '3'"),
        *(({"terms": [{"c": c, "ids": []}]}, "c must be a finite") for c in (math.nan, "a", None, True, 10**400)),
        *(({"terms": [{"c": 1, "ids": [i]}]}, "whole numbers") for i in (1.5, "a", [1], True, 2**53, math.inf)),
        ({"terms": [{"c": 1, "ids": 1}]}, "ids must be a list"),
        ({"terms": [{"c": 1, "ids": [-1]}]}, "negative ids"),
        ({"terms_slc": [{"c": 1, "terms": [TERM, {"c": 1, "ids": [1, 2]}]}]}, "terms_slc[0].terms[1] is"),
        ({"type": "maxsat", "terms": [{"c": 1, "ids": [1, 0]}]}, "from 1"),
        ({"type": "maxsat", "terms": [{"c": -1, "ids": [1]}]}, "can't be negative"),
        ({"type": "maxsat", "terms_slc": [{"c": 1, "terms": [TERM]}]}, "can't have terms_slc"),
        ({"initial_configuration": {"2": 1}}, "no value for the id 1"),
        ({"initial_configuration": {"1": 1, "7": 1}}, "ids that no term has: '7'"),
        *(({"version": version}, "must be 1.0 or 1.1") for version in ("2.0", "1", 1.2, None, True, [])),
        ({"type": "maxsat", "version": "1.1"}, "must be 1.0, not '1.1'"),
        ({"terms": [{"c": 2**60, "ids": list(range(9))}]}, "can't be kept exact"),
        ({"terms_slc": [{"c": 2**60, "terms": [TERM]}]}, "can't be kept exact"),
        ({"initial_configuration": {"1": 0}}, "not -1 or 1"),
    ],
)
def test_malformed_json_is_named(read, function, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read({"type": "ising", "terms": [TERM]} | function)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "c three clauses\np cnf 3 3\n1 -2 0\n2 3 0\n-1 0\n"),
        ("a.txt", "p  cnf 3  3 \r\n 1\r\nc between\r\n-2 0 2 3\r\n0 -1 0\r\n%\r\n0\r\n\r\n"),
        ("a.cnf", "1 -2 0\n2 3 0\n-1 0"),
        ("a.txt", "1 -2 0\n2 3 0\n-1 0"),
        ("a.wcnf", "p cnf 3 3\n1 -2 0\n2 3 0\n-1 0"),
        ("a.txt", "p wcnf 3 3\n1 1 -2 0\n1 2 3 0\n1 -1 0"),
        ("a.WCNF", "1 1 -2 0\n1 2 3 0\n1.0 -1 0"),
    ],
)
def test_clauses_of_weight_one(read, name, text):
    assert_costs(read(text, name), lambda v: len(broken([(1, [1, -2]), (1, [2, 3]), (1, [-1])], v)))


@pytest.mark.parametrize(("header", "hard"), [("", "h"), ("p wcnf 9 4 50\n", "50"), ("p wcnf 9 4 20\n", "99")])
def test_hard_clauses(read, header, hard):
    problem = read(f"{header}{hard} 2 9 0\n3 -2 0\n5\n-9 0\n{hard} -2 4 0\n")
    for state, v in every_state(problem):
        violations = len(broken([(0, [2, 9]), (0, [-2, 4])], v))
        assert problem.model.hard_violations(state) == violations
        cost = problem.model.cost(state)
        assert cost == sum(broken([(3, [-2]), (5, [-9])], v))


def test_a_weight_just_under_a_huge_top_is_soft(read):
    assert read(f"p wcnf 1 2 {2**63}\n{2**63 - 1} 1 0\n{2**63} -1 0\n").description.endswith("1 of them hard")


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "4 4\n" + ROWS,
        "4\n" + ROWS,
        "4 4 0\n" + ROWS,
        "4 4 4\n" + ROWS,
        "My graph\n\n# made by hand\n4 4 \n\n" + ROWS.replace("\n", " % edge\r\n"),
        "\ufeffsource,target,weight\n" + ROWS.replace(" ", ",") + ",,\n",
        "4 4\n" + ROWS.replace(" ", ","),
        "4;4;\n" + ROWS.replace(" ", ";").replace(".", ","),
        "weight,u,v\n" + "".join(f"{w},{i},{j}\n" for i, j, w in EDGES),
        ",u,v,w\n" + "".join(f"{row},{i},{j},{w}\n" for row, (i, j, w) in enumerate(EDGES)),
        "Id,Kind,Source,Target,Weight\n" + "".join(f"7,road,{i},{j},{w}\n" for i, j, w in EDGES),
        "A small graph\n" + ROWS,
        "".join(f"{i:e}\t{j:e}\t{w:e}\n" for i, j, w in EDGES),
        "".join(f"{i} {j} {{'weight': {w}}}\n" for i, j, w in EDGES),
        "p edge 4 5\ne 2 2 7\n" + "".join(f"e {row}\n" for row in ROWS.splitlines()),
        "%%MatrixMarket matrix coordinate real symmetric\n% a graph\n4 4 4\n" + ROWS,
        ROWS + "".join(f"{j} {i} {w}\n" for i, j, w in EDGES),
        ROWS.replace("1 4 3", "1 4 1\n4 1 2"),
    ],
)
def test_one_graph_in_many_forms(read, text):
    problem = read(text, "graph.mc")
    assert (problem.format, problem.ids.tolist()) == ("maxcut", [1, 2, 3, 4])
    assert_costs(problem, minus_cut(EDGES))


@pytest.mark.parametrize(
    ("header", "pairs", "ids"),
    [
        ("", [(1, 2), (2, 3), (1, 3)], [1, 2, 3]),
        ("", [(4, 1), (1, 2), (2, 3)], [1, 2, 3, 4]),
        ("", [(0, 1), (1, 1)], [0, 1]),
        ("", [(1, 2)], [1, 2]),
        ("3 3\n", [(1, 2), (2, 3), (1, 3)], [1, 2, 3]),
        ("3 3 0\n", [(1, 2), (2, 3), (1, 3)], [1, 2, 3]),
        ("5 2\n", [(0, 1), (1, 3)], [0, 1, 2, 3, 4]),
        ("", [(10, 500), (500, 10**15)], [10, 500, 10**15]),
    ],
)
def test_edges_without_weights(read, header, pairs, ids):
    problem = read(header + "".join(f"{i} {j}\n" for i, j in pairs))
    assert list(next(every_state(problem))[1]) == ids
    assert_costs(problem, minus_cut([(i, j, 1) for i, j in pairs]))


def test_a_header_may_count_ids_that_have_gaps(read):
    assert_costs(read("3 2\n10 20 1\n20 35 2\n", "a.mc"), minus_cut([(10, 20, 1), (20, 35, 2)]))


ENTRIES = "0 0 -3\n0 2 5\n1 2 -1\n"


@pytest.mark.parametrize(
    ("text", "name", "format", "diagonal", "times", "low"),
    [
        ("3 3\n" + ENTRIES, "a.txt", "qubo", -3, 2, 0),
        (ENTRIES + "2 0 5\n2 1 -1\n", "a.qs", None, -3, 2, 0),
        ("0 2 5\n1 2 -1\n", "a.sparse", None, 0, 2, 0),
        ("0 2 5\n1 2 -1\n", "a.mc", "qubo", 0, 2, 0),
        ("c qbsolv\np qubo 0 3 1 2\n" + ENTRIES, "a.qubo", None, -3, 1, 0),
        ("p qubo 0 3 1 2\n" + ENTRIES, "a.txt", "qubo", -3, 1, 0),
        ("# vartype=BINARY\n" + ENTRIES, "a.txt", None, -3, 1, 0),
        ("# Vars Non-zeros\n3 3\n" + ENTRIES, "a.txt", None, -3, 2, 0),
        (ENTRIES, "a.Ising", None, -3, 1, -1),
        ("# vartype = spin\n" + ENTRIES, "a.sparse", None, -3, 1, -1),
        ("# vartype=SPIN\n" + ENTRIES, "a.txt", None, -3, 1, -1),
    ],
)
def test_matrix_entries(read, text, name, format, diagonal, times, low):
    problem = read(text, name, format)
    assert problem.model.low == low
    assert_costs(problem, lambda v: diagonal * v[0] + times * (5 * v[0] * v[2] - v[1] * v[2]))


@pytest.mark.parametrize("name", ["a.txt", "a.coo", "a.qubo", "a.rudy"])
@pytest.mark.parametrize("text", [ENTRIES, "3 3\n" + ENTRIES, ROWS, "4 4\n" + ROWS, "0 1 1.000000\n1 2 1.000000\n"])
def test_an_unsettled_cost_gets_the_choices_with_their_formulas(read, text, name):
    with pytest.raises(ValueError, match="which cost is meant") as caught:
        read(text, name)
    for format in "maxcut", "qubo", "qbsolv", "ising":
        assert re.search(rf"{format} is [^;]*sum w.*format='{format}'", str(caught.value))
        assert read(text, name, format).format == format


@pytest.mark.parametrize("header", ["4 5", "4 5 0", "4 5 1", "4 4 5"])
@pytest.mark.parametrize("weights", [(1, -1, 1, 1, -1), (1, 1, 1, 1, 1)])
def test_a_graph_is_told_by_its_layout(read, header, weights):
    edges = [(i, j, w) for (i, j), w in zip([(1, 2), (1, 3), (2, 3), (2, 4), (3, 4)], weights, strict=True)]
    problem = read(header + "".join(f"\n{i} {j} {w}" for i, j, w in edges))
    assert problem.ids.tolist() == [1, 2, 3, 4]
    assert "Read as a maximum cut" in problem.notes[-1]
    assert_costs(problem, minus_cut(edges))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("3 2\n1 2 2\n2 3 1.5\n", "a.txt"),
        ("3 2\n0 1 1\n1 2 -1\n", "a.txt"),
        ("# An Ising chain\n3 2\n1 2 1\n2 3 -1\n", "a.txt"),
        *(("3 2\n1 2 1\n2 3 -1\n", name) for name in ("a.qubo", "a.COO", "spin_glass.txt")),
    ],
)
def test_any_doubt_about_a_graph_gets_the_question(read, text, name):
    with pytest.raises(ValueError, match="which cost is meant"):
        read(text, name)
    assert read(text, name, "maxcut").notes == []


@pytest.mark.parametrize("maximise", [False, True])
@pytest.mark.parametrize(
    ("text", "scale", "offset"),
    [
        ("# param scale := 5;\n# ObjectiveOffset -1.2e1\n{}", 1, -12),
        ("# param upscale   := 5;\n# minimize risk: upscale * 2 * x;\n# ObjectiveOffset 3\n{}", 1, 3),
        ("c scale : 0.5\nc offset : 7.0\np qubo 0 3 1 2\n{}", 0.5, 7),
        ("# Constant term of objective = 2.5\n# scale: small\n{}", 1, 2.5),
        ("# QUBO offset: 3\n{}", 1, 3),
        ("# The constant offset is -4\n{}", 1, -4),
        ("{}% Scale=-2\n", -2, 0),
        ("# A large-scale 3 node graph, scale-free with m = 2\n# no offset\n{}", 1, 0),
    ],
)
def test_an_offset_and_a_scale_count(read, text, scale, offset, maximise):
    problem = read(text.format(ENTRIES), format="qbsolv", maximise=maximise)
    assert problem.objective(1) == (-1 if maximise else 1)
    assert_costs(problem, lambda v: scale * (offset - 3 * v[0] + 5 * v[0] * v[2] - v[1] * v[2]))


@pytest.mark.parametrize(
    "comment",
    [
        '# {"offset": 9}',
        "# add 9 as an offset",
        "c my_offset=-2",
        "% scaled by 10",
        "# {'scale': 0.5}",
        "Offset (E0) 4",
    ],
)
def test_an_offset_or_a_scale_in_another_form_is_refused(read, comment):
    with pytest.raises(ValueError, match=r"line 2 is .*on a line of its own"):
        read(f"# a model\n{comment}\n{ENTRIES}", format="qbsolv")


HEAVY = 2**58 + 1
HEAVY_ENTRIES = [(0, 0, -HEAVY), (1, 1, -HEAVY - 2), (0, 1, 3 * HEAVY), (1, 2, -1), (2, 2, 2), (0, 2, -4)]


@pytest.mark.parametrize("maximise", [False, True])
@pytest.mark.parametrize("format", ["qubo", "ising", "maxcut", "json"])
def test_whole_coefficients_beyond_floats_are_exact(read, format, maximise):
    def truth(v):
        if format == "maxcut":
            return minus_cut(HEAVY_ENTRIES)(v) * (-1 if maximise else 1)
        return sum(w * v[i] * (1 if i == j else v[j] * (1 + (format == "qubo"))) for i, j, w in HEAVY_ENTRIES)

    text = "".join(f"{i} {j} {w}\n" for i, j, w in HEAVY_ENTRIES)
    function = {"type": "pubo", "terms": [{"c": w, "ids": [i, j]} for i, j, w in HEAVY_ENTRIES]}
    problem = read(function if format == "json" else text, format=format, maximise=maximise)
    result = tw.search(problem.model, max_sweeps=30, engine="python")
    values = itertools.product((-1 if format in ("ising", "maxcut") else 0, 1), repeat=3)
    best = (max if maximise else min)(map(truth, values))
    assert problem.objective(result.cost) == truth(problem.configuration(result.state)) == best


@pytest.mark.parametrize(("name", "format"), [("a.sparse.mc", None), ("a.sparse", "maxcut")])
def test_a_loop_is_never_cut(read, name, format):
    assert_costs(read(ENTRIES, name, format), minus_cut([(0, 2, 5), (1, 2, -1)]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no problem here"),
        ("a b 1\nb d 1\n", "no problem here"),
        ("[1, 2]", "expected a JSON object"),
        ('{"cost_function":\n {"type": ', "line 2 column"),
        ("p cnf 2 3\n1 2 0\n-1 0\n", "promises 3 clauses, but the file has 2, so it may be cut short"),
        ("p cnf 2 1\n1 2 0\n-1 0\n", "promises 1 clause, but the file has 2"),
        ("p cnf 2 2\n1 2 0\n\n-1\n2", "line 4 is '-1': this clause doesn't end in 0"),
        ("c\np cnf 2 1\n1 x 0\n", "line 3 is '1 x 0'"),
        ("p cnf 2 1\n1 -3 0\n", "line 2 is '1 -3 0': a variable is above 2"),
        ("p cnf 2\n1 0\n", "line 1 is 'p cnf 2': expected"),
        ("1 0\np cnf 2 1\n2 0\n", "line 1 is '1 0': data goes below"),
        ("p tsp 2 1\n", "a p line names"),
        ("h 1 0\n-2 1 0\n", "line 2 is '-2 1 0': a clause starts with its weight"),
        (f"h {2**70} 0\n", "the size limit"),
        ("3 1 0\n2 -1 0\n", "pass format='wcnf' or format='cnf'"),
        ("4 5\n" + ROWS, "promises 5 entries, but the file has 4, so it may be cut short"),
        ("4 3\n" + ROWS, "promises 3 entries"),
        ("4 6\n1 2\n2 3\n", "as a header it promises 6 edges, but the file has 2"),
        ("2000 19990\n", "as a header it promises 19,990 edges"),
        ("p qubo 0 3 1 3\n" + ENTRIES, "promises 4 entries"),
        ("3 4\n" + ROWS, "line 4 is '1 4 3': the header numbers the variables from 1 to 3"),
        ("1.5 4\n" + ROWS, "line 1 is '1.5 4': expected a header"),
        ("x 2 1\n" + ROWS, "line 1 is 'x 2 1'"),
        *((f"#\n{ROWS}{row}\n", f"line 6 is {row!r}") for row in ("1 2", "1 2 x", "1 2 nan", "1 2 3 4", "1.5 2 1")),
        (ROWS + "-1 2 1\n", "ids must be whole numbers"),
        (ROWS + f"{2**53} 2 1\n", "size limit"),
        ("1 2 1\n" * 5000 + "1 2\n", "line 5001 "),
        ("1 2 1,000\n", "decimals or thousands"),
        ("1;2;1,5\n2;3;3.000\n", "line 2 is '2;3;3.000': the file has decimal commas"),
        ("u,v,weight\n1,2,\n2,3,\n", "line 2 is '1,2,': expected two ids and a weight"),
        ("length,u,v\n5,1,2\n", "put the two ids first"),
        ("# Vars Non-zeros\n1 1 1\n1 2 1e308\n", "finite"),
        ("4 4 1\n" + ROWS, "line 1 is '4 4 1': that may be a header or an edge"),
        ("4 9 0\n" + ROWS, "as a header it promises 9 edges, but the file has 4"),
        ("# offset: 2 or so\n" + ROWS, "line 1 is '# offset: 2 or so': an offset or a scale is given once"),
        ("# offset: 2\n# offset: 3\n" + ROWS, "line 2 is '# offset: 3'"),
        ("c scale 20\np edge 2 1\ne 1 2\n", "a cut has no offset or scale"),
        ("2\n2 1\n1 2 -3\n2 1\n1 1 5\n", "doesn't read OR-Library's bqp format"),
        ("1\n\n2\t2\n1\t1\t4.5\n1\t2\t-3\n", "doesn't read OR-Library's bqp format"),
        ("NAME a\nROWS\n N cost\nENDATA\n", "doesn't read the MPS format"),
        ("* #variable= 2 #constraint= 0\nmin: +1 x1 x2 ;\n", "doesn't read the OPB format"),
        ('{"variable_domain": "spin", "linear_terms": []}', "doesn't read the bqpjson format"),
        ("%%MatrixMarket matrix coordinate real general\n4 4 4\n" + ROWS, "'symmetric'"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_file_is_named(read, text, message):
    with pytest.raises(ValueError, match=r"problem\.txt: .*" + re.escape(message)):
        read(text)


def test_a_format_that_the_p_line_contradicts_is_refused(read):
    with pytest.raises(ValueError, match="isn't the format wcnf"):
        read("p cnf 2 1\n1 2 0\n", format="wcnf")


@pytest.mark.parametrize("text", ["{n} 1\n1 {n} 1\n", "p cnf {n} 1\n1 -{n} 0\n", "p qubo 0 {n}0 0 1\n1 {n} 1\n"])
def test_a_huge_header_allocates_nothing(read, text):
    read(text.format(n=2))  # for its imports
    tracemalloc.start()
    try:
        problem = read(text.format(n=10**12))
        configuration = problem.configuration(problem.model.random_state(np.random.default_rng(0)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert list(configuration) == [1, 10**12]
    assert problem.unused >= 10**12 - 2
    assert peak < 10**6


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(read, monkeypatch, suffix, library):
    packed = library.compress(ROWS.encode() + b"\n" * 1000)
    problem = read(packed, f"a.sparse.{suffix}")
    assert_costs(problem, lambda v: sum(2 * w * v[i] * v[j] for i, j, w in EDGES))
    for damaged in packed[:-9], ROWS.encode():
        with pytest.raises(ValueError, match=f"isn't a whole .{suffix} file"):
            read(damaged, f"a.{suffix}")
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 500)
    with pytest.raises(ValueError, match="decompressed, this is over the size limit"):
        read(packed, f"a.{suffix}")
