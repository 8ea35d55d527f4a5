import numpy as np
import pytest
from PIL import Image
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_digits, make_blobs, make_moons

import hpo
from hpo import reports
from hpo.reports import style
from hpo.reports.run import numbers
from hpo.reports.style import create_axes

X, Y = make_blobs(200, centers=3, cluster_std=2.0, random_state=0)


@pytest.fixture(scope="module")
def three():
    weights = 1 + np.arange(200) % 3
    return hpo.tune(X, Y, optimizer="pso", budget=40, test_size=0.4, sample_weight=weights)


@pytest.fixture(scope="module")
def curve():
    return hpo.tune(X, np.c_[np.sin(X[:, 0]), X[:, 1]], optimizer="pso", budget=20, test_size=0.2)


def test_confusion_and_class_scores_equal_scikit_learn(three):
    rows = three.test_rows
    pair, weights = (rows.y, three.model.predict(rows.X)), rows.sample_weight
    matrix = metrics.confusion_matrix(*pair, sample_weight=weights)
    shown = {t.get_position(): t.get_text() for t in three.plot_confusion(ax=create_axes()).texts}
    assert shown == {(j, i): f"{matrix[i, j]:.0f}" for i in range(3) for j in range(3)}
    expected = metrics.precision_recall_fscore_support(*pair, sample_weight=weights)[:3]
    assert np.allclose(numbers.tabulate_classes(three)[["precision", "recall", "F1"]].T, expected)
    top = numbers.tabulate_confused_pairs(three).iloc[0]
    worst = (matrix * (1 - np.eye(3))).max()
    assert top["rows"] == matrix[int(top["true"]), int(top["predicted"])] == worst


def test_roc_equals_scikit_learn(three):
    rows, lines = three.test_rows, three.plot_roc(ax=create_axes()).lines[1:]
    scores = three.model.decision_function(rows.X)
    assert len(lines) == 3
    for code, line in enumerate(lines):
        given = rows.y == code, scores[:, code]
        expected = metrics.roc_curve(
            *given, sample_weight=rows.sample_weight, drop_intermediate=False
        )
        assert np.allclose(line.get_data(), expected[:2])
        assert line.get_label() == f"{code} ({metrics.auc(*expected[:2]):.3f})"


def test_calibration_equals_scikit_learn():
    moons = make_moons(400, noise=0.4, random_state=0)
    result = hpo.tune(*moons, optimizer="random", budget=8, test_size=0.5)
    stated = result.model.predict_proba(result.test_rows.X)[:, 1]
    true, said = calibration_curve(result.test_rows.y, stated, n_bins=10)
    points = result.plot_calibration(ax=create_axes()).collections[-1].get_offsets()
    assert np.allclose(points, np.c_[said, true])


def test_regression_figures_show_the_chosen_target(curve):
    true, predicted = curve.test_rows.y[:, 1], curve.model.predict(curve.test_rows.X)[:, 1]
    assert np.allclose(
        curve.plot_predictions(1, create_axes()).lines[0].get_data(), [predicted, true]
    )
    assert np.allclose(
        curve.plot_residuals(1, create_axes()).lines[0].get_ydata(), true - predicted
    )
    assert np.isclose(numbers.tabulate_targets(curve)["R²"][1], metrics.r2_score(true, predicted))


def test_convergence_follows_the_best_trial_and_marks_failures():
    result = hpo.minimize(lambda p: np.nan if p["a"] < 0.2 else p["a"], {"a": hpo.Uniform(0, 1)})
    lines = {line.get_label(): line for line in result.plot_convergence(ax=create_axes()).lines}
    assert len(lines["failed"].get_xdata()) == result.facts["failed"] > 0
    at, best = lines["best so far"].get_data()
    assert np.array_equal(best, result.trials["best_so_far"][at]) and at[-1] == 99
    seconds = result.plot_convergence("seconds", create_axes()).lines[-2].get_xdata()
    assert seconds[-1] == result.history.seconds


def test_the_surface_paints_each_place_as_the_model_predicts(three):
    ax = three.plot_surface(ax=create_axes())
    regions = [c for c in ax.collections if c.filled]
    places = np.array([X[code == Y].mean(axis=0) for code in range(3)])
    painted = [region.get_paths()[0].contains_points(places) for region in regions]
    assert np.array_equal(np.argmax(painted, axis=0), three.model.predict(places))


def test_the_gallery_shows_misread_images():
    digits = load_digits()
    options = {"features": "pixels", "optimizer": "random", "budget": 3, "test_size": 0.7}
    result = hpo.tune(digits.images[:300], digits.target[:300], **options)
    pairs = zip(result.test_rows.y, result.model.predict(result.test_rows.X), strict=True)
    wrong = sorted(f"{true} → {named}" for true, named in pairs if true != named)
    assert (
        sorted(t.get_text() for t in result.plot_misread(300, create_axes()).texts) == wrong != []
    )


def test_the_swarm_has_a_frame_a_batch(three, tmp_path):
    three.plot_swarm(tmp_path / "swarm.gif", create_axes())
    with Image.open(tmp_path / "swarm.gif") as gif:
        assert gif.n_frames == three.trials["batch"].nunique()


@pytest.mark.parametrize("name", [name for name in reports.__all__ if name.startswith("plot_")])
def test_a_plot_returns_its_axes_or_says_what_is_lacking(name, three, curve):
    result, ax = curve if name in ("plot_predictions", "plot_residuals") else three, create_axes()
    if name != "plot_misread":
        assert getattr(result, name)(ax=ax) is ax and ax.get_xlabel()
    loaded = hpo.Result(result.history, result.facts, result.model)
    if name not in ("plot_convergence", "plot_parameter_importances"):
        with pytest.raises(hpo.InputError, match="a loaded result holds no"):
            getattr(loaded, name)()


def test_without_axes_a_plot_goes_to_pyplot(three):
    import matplotlib.pyplot as plt

    figure = three.plot_convergence().figure
    assert plt.gcf() is figure
    plt.close(figure)


def test_sixteen_series_differ_in_colour_or_line():
    assert (
        len(
            {
                (style.get_series_style(i)["color"], style.get_series_style(i)["linestyle"])
                for i in range(16)
            }
        )
        == 16
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["$x_$", r"\$x_$ $", "_hidden", "a\0b", "类别"])
def test_labels_are_drawn_as_typed(text, tmp_path):
    if text == "类别" and not style.find_chinese_font():
        pytest.skip("No Chinese font is installed")
    ax = create_axes((2, 2))
    ax.plot([0, 1], label=style.escape_label(text))
    assert len(ax.legend().texts) == 1
    for suffix, start in (("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")):
        style.save_figure(ax.figure, tmp_path / f"f.{suffix}")
        assert (tmp_path / f"f.{suffix}").read_bytes().startswith(start)
