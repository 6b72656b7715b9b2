"""The field criteria, their rank-one changes and their gradients, against dense computation."""

import numpy as np
import pytest

from nextpoint.criteria.field.nodes import Cells, Expanse
from nextpoint.criteria.field.terms import largest_eigenvalue
from nextpoint_client.errors import InvalidInput
from tests.field.criteria_cases import AIMS, FIELD, Survey, guides, rows, task_of
from tests.field.model_cases import correlation
from tests.loop import Loop, line, problem_of, score
from tests.oracles import placement

each_aim = pytest.mark.parametrize("aim", AIMS.values(), ids=AIMS)


@each_aim
def test_the_utility_is_that_of_the_dense_posterior(aim):
    survey = Survey.random(14, aim)
    objective = task_of(survey.loop(), 4).objective
    for chosen in ([5], [2, 7, 9, 13], [3, 3, 0, 8]):
        assert objective.value(survey.sites[chosen]) == pytest.approx(survey.utility(chosen), 1e-8)


@each_aim
def test_the_last_guide_differs_from_the_utility_by_a_constant(aim):
    survey = Survey.random(14, aim)
    *_, guide = guides(task_of(survey.loop(), 3).objective, survey.sites[4:7])
    gaps = [guide.value(survey.sites[c]) - survey.utility(c) for c in ([2, 3, 4], [9, 5, 13])]
    # The largest eigenvalue has a ten-thousandth of the trace added, to break ties.
    assert gaps[0] == pytest.approx(gaps[1], abs=2e-4 if aim["criterion"] == "e_optimal" else 1e-9)


@each_aim
def test_rank_one_changes_equal_valuing_each_design_afresh(aim):
    survey, rng = Survey.random(9, aim), np.random.default_rng(1)
    pool = survey.sites
    for guide in guides(task_of(survey.loop(), 4).objective, pool[4:8]):
        design = [2, 6]
        exchanger = guide.exchanger(pool[design], pool)
        for slot in (2, 0, 3, *rng.integers(4, size=40)):
            design[slot : slot + 1] = [choice := rng.integers(9)]
            exchanger.put(slot, choice)
        afresh = [guide.value(pool[[design[0], other, *design[2:]]]) for other in range(9)]
        assert exchanger.values(1) == pytest.approx(afresh, 1e-6)
        each = np.array([exchanger.values(slot) for slot in (1, 2, 3)])
        own = each.reshape(3, 3, 3)[range(3), range(3)]
        assert exchanger.prospects(slice(1, 4), whole=False) == pytest.approx(own, 1e-6)
        whole = exchanger.prospects(slice(1, 4), whole=True)
        assert (whole == np.inf).all() or whole == pytest.approx(each, 1e-6)
        fewer = [guide.value(np.delete(pool[design], slot, axis=0)) for slot in range(4)]
        assert guide.without_each(pool[design]) == pytest.approx(fewer, 1e-8)


@each_aim
def test_gradients_equal_central_differences(aim):
    survey = Survey.random(14, aim)
    design = np.random.default_rng(2).random((4, 2))
    direction = np.random.default_rng(3).standard_normal((4, 2))
    for guide in guides(task_of(survey.loop(), 4).objective, design):
        above, below = (guide.slope(design + step * direction)[0] for step in (1e-6, -1e-6))
        slope = (guide.slope(design)[1] * direction).sum()
        assert slope == pytest.approx((above - below) / 2e-6, 1e-5)


def test_pending_points_count_like_readings():
    survey = Survey.random(14, AIMS["mean"])
    loop = survey.loop(batch=2)
    survey.read += tuple(survey.positions(loop.points()))
    stage = loop.ask()
    chosen = survey.positions([[i.value for i in point.inputs] for point in stage.points])
    assert stage.utility == pytest.approx(survey.utility(chosen)) == survey.best(2)


@pytest.mark.parametrize("name", ["entropy", "mean", "d", "fisher"])
def test_a_score_gives_the_efficiency_against_the_best(name):
    survey = Survey(Survey.random(10, {}).sites, AIMS[name], read=())
    scored = score(survey.spec(), rows(survey.sites[:4]))
    given, best = survey.utility(range(4)), survey.best(4)
    expected = {
        "entropy": np.exp((given - best) / 4),
        "mean": best / given,
        "d": np.exp((given - best) / 2),
        "fisher": given / best,
    }
    assert scored.efficiency == pytest.approx(expected[name])


def test_only_the_given_set_counts_under_over():
    grid = {"min": 0, "max": 1, "grid": 11}
    for criterion in ("mean_variance", "max_variance"):
        spec = {
            "inputs": {"x": grid, "y": grid},
            "field": {
                "response": "z",
                "kernel": "matern32",
                "length": 0.1,
                "sd": 1,
                "noise_sd": 0.5,
            },
            "design": {"criterion": criterion, "over": [{"x": 0.2, "y": 0.9}]},
        }
        stage = Loop(spec).ask()
        assert [i.value for i in stage.points[0].inputs] == [0.2, 0.9]
        assert stage.utility == pytest.approx(-0.25 / 1.25)


def test_learned_kernel_parameters_are_averaged_over():
    survey = Survey.random(12, AIMS["entropy"])
    spec = survey.spec() | {"field": FIELD | {"length": "lognormal(log(0.3), 0.8)"}}
    objective, design = task_of(Loop(spec), 3).objective, survey.sites[:3]
    lengths = [draw.fit.scales[0] for _, draw in objective.scene.draws]
    fixed = [Loop(spec | {"field": FIELD | {"length": float(length)}}) for length in lengths]
    assert max(lengths) > 2 * min(lengths)
    expected = np.mean([task_of(loop, 3).objective.value(design) for loop in fixed])
    assert objective.value(design) == pytest.approx(expected)
    assert objective.sketch.value(design) == pytest.approx(expected)


@pytest.mark.parametrize("count", [1, 8, 64])
def test_nodes_integrate_a_smooth_function_over_an_uneven_cloud(count):
    places = np.random.default_rng(0).normal(size=(3001, 2)) * [3, 1]
    nodes, shares = Cells(places).central(count)
    assert len(set(nodes)) == count
    assert shares.sum() == pytest.approx(1)
    # A third of the standard error of as many random places.
    assert abs(shares @ places[nodes, 0] - places[:, 0].mean()) < 1 / count**0.5


def test_the_means_of_cells_give_the_trends_mean_and_nearly_the_mean_variance():
    scene = task_of(Survey.random(3000, AIMS["mean"]).loop(), 4).objective.scene
    process = scene.draws[0][1].given(scene.over[2:6])
    nodes, exact = Expanse(scene.field, scene.over).quadrature(1024), scene.variances(process)
    assert exact == pytest.approx(process.at(scene.over).variances)
    assert nodes.regressors @ nodes.shares == pytest.approx(
        scene.field.regressors(scene.over).mean(1)
    )
    assert nodes.sites(process).variances @ nodes.shares == pytest.approx(exact.mean(), 2e-3)


def test_cells_do_not_depend_on_what_was_asked_of_them_before():
    places = placement.grid(40)
    (used := Cells(places)).central(512)
    np.testing.assert_array_equal(used.central(64), Cells(places).central(64))


def test_gradients_hold_on_the_globe():
    inputs = {"x": {"min": 170, "max": 185, "longitude": True}}
    inputs["y"] = {"min": 50, "max": 70, "latitude": True}
    field = FIELD | {"length": 6e5, "noise_sd": 0.1}
    loop = Loop({"inputs": inputs, "field": field, "design": AIMS["mean"]})
    loop.tell({"x": 179, "y": 61, "z": 1})
    design, direction = np.random.default_rng(4).random((2, 4, 2))
    design, guide = [170, 50] + 15 * design, task_of(loop, 4).objective.sketch
    above, below = (guide.value(design + step * direction) for step in (1e-4, -1e-4))
    assert (guide.slope(design)[1] * direction).sum() == pytest.approx((above - below) / 2e-4, 1e-5)


def test_a_sum_of_variances_keeps_its_digits_through_a_long_run_of_noise_free_sites():
    field = FIELD | {"kernel": "squared_exponential", "noise_sd": 0, "trend_sd": 100}
    survey = Survey.random(80, AIMS["mean"])
    guide = task_of(Loop(survey.spec() | {"field": field}), 40).objective.sketch
    exchanger, design = guide.exchanger(survey.sites[:0], survey.sites), []
    for slot in range(39):
        design.append(int(exchanger.values(slot).argmax()))
        exchanger.put(slot, design[-1])
    others = np.setdiff1d(range(80), design)
    afresh = [guide.value(survey.sites[[*design, other]]) for other in others]
    assert len(others) == 41
    # The variances are a billionth of the prior's, whose rounding is 2e-5 of them.
    assert exchanger.values(39)[others] == pytest.approx(afresh, 1e-4)


def test_the_largest_eigenvalue_of_a_large_symmetric_layout_is_that_of_a_factorisation():
    places = placement.grid(20)
    matrix = correlation("matern32", places, places, 0.3)
    matrix -= np.outer(total := matrix.sum(axis=0), total) / total.sum()
    assert largest_eigenvalue(matrix) == pytest.approx(np.linalg.eigvalsh(matrix)[-1], 1e-9)


@pytest.mark.parametrize(
    ("design", "field", "words"),
    [
        ({"criterion": "posterior_precision", "targets": ["field"]}, {}, "without bound"),
        ({"criterion_settings": {"posterior": "laplace"}}, {}, "posterior: .*closed form"),
        ({"criterion": "entropie"}, {}, "design.criterion.*entropy"),
        ({"targets": ["trend"]}, {}, "design.targets: entropy has no targets"),
        (AIMS["d"] | {"targets": ["trnd"]}, {}, "design.targets: 'trnd'.*trend"),
        (AIMS["fisher"] | {"targets": ["field"]}, {}, "trend alone"),
        (AIMS["fisher"], {"trend": [], "trend_sd": []}, "needs regressors"),
        (AIMS["d"], {"noise_sd": 0}, "infinite"),
        ({"weights": [[1]]}, {}, "design.weights: only a_optimal"),
        (AIMS["a"] | {"weights": [[1]]}, {}, "design.weights: it must be 3 by 3"),
        (AIMS["c"] | {"weights": [[0]]}, {}, "not all of them zero"),
        (AIMS["a"] | {"weights": [[1, 2, 0], [0, 1, 0], [0, 0, 1]]}, {}, "symmetric"),
        (AIMS["a"] | {"weights": [[1, 2, 0], [2, 1, 0], [0, 0, 1]]}, {}, "semi-definite"),
        ({"over": [{"x": 0, "y": 0}]}, {}, "design.over: it matters only"),
        ({"search": "sgd"}, {}, "design.search: sgd moves points freely"),
        (AIMS["mean"] | {"search": "branch_and_bound"}, {}, "design.search: branch_and_bound"),
    ],
)
def test_keys_that_cannot_work_together_are_refused_by_name(design, field, words):
    with pytest.raises(InvalidInput, match=words):
        problem_of(Survey.random(6, design).spec() | {"field": FIELD | field})


def test_a_formula_model_is_told_that_proofs_are_for_fields():
    with pytest.raises(InvalidInput, match="branch_and_bound is for fields"):
        problem_of(line(search="branch_and_bound"))
