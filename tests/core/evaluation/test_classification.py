import numpy as np
import pytest

from darkloom.datasets.records import ClassLabel, Origin
from darkloom.runs import events
from darkloom.runs.worker.loop import is_as_good, matches_probe
from darkloom.tasks.classify.scoring import ClassificationScorer
from support.scoring import class_prediction

CLASSES = ("ant", "bee", "cat")


def scorer_of(*pictures, names=CLASSES, classes=CLASSES):
    """Each picture is its label's name and the model's scores."""
    scorer = ClassificationScorer(classes)
    for number, (name, scores) in enumerate(pictures):
        scorer.add([ClassLabel(classes.index(name))], class_prediction(scores, names), number)
    return scorer


def figures(metrics):
    return {it.key: it.value for it in metrics}


def test_scores_equal_those_of_a_confusion_matrix_counted_by_hand():
    random, names = np.random.default_rng(0), tuple(map(str, range(20)))
    labels = random.integers(20, size=300)
    truth = np.eye(20)[labels]
    shares = np.array([random.dirichlet(0.3 + row) for row in truth])
    pictures = zip(map(str, labels), shares, strict=True)
    scores = scorer_of(*pictures, names=names, classes=names).scores()
    matrix = truth.T @ np.eye(20)[shares.argmax(axis=1)]
    recalls, precisions = (matrix.diagonal() / matrix.sum(axis=axis) for axis in (1, 0))
    ranks = (shares > shares[truth == 1][:, None]).sum(axis=1)
    assert figures(scores.metrics) == pytest.approx(
        {
            "accuracy": matrix.trace() / 300,
            "mean_class_accuracy": recalls.mean(),
            "top5_accuracy": np.mean(ranks < 5),
        }
    )
    assert [one.recall for one in scores.classes] == pytest.approx(recalls)
    assert [one.precision for one in scores.classes] == pytest.approx(precisions)
    assert scores.fitness == pytest.approx(1 - ((shares - truth) ** 2).sum(axis=1).mean() / 2)


def test_classes_match_by_name_and_one_without_pictures_has_no_score():
    scores = scorer_of(("bee", [0, 1, 0]), ("cat", [1, 0, 0]), names=CLASSES[::-1]).scores()
    assert figures(scores.metrics) == {"accuracy": 1, "mean_class_accuracy": 1}
    assert [(one.recall, one.precision) for one in scores.classes] == [(None, None), (1, 1), (1, 1)]
    assert scores.sentence == "Right on 2 of 2 pictures."


def test_an_answer_that_is_no_longer_a_class_is_wrong():
    scorer = scorer_of(("bee", [0.6, 0.4, 0]), classes=("bee", "cat"))
    assert scorer.scores().headline == 0
    assert [scorer.classes[it] for it in scorer.mistakes()["found_class"]] == ["ant"]


def test_fitness_neither_ties_nor_jumps_on_a_few_pictures():
    def scores(*shares):
        return scorer_of(*(("ant", [it, 1 - it, 0]) for it in shares)).scores()

    assert scores(0.9, 0.9).fitness > scores(0.6, 0.6).fitness
    lucky, unlucky = scores(0.9, 0.9, 0.51), scores(0.9, 0.9, 0.49)
    assert unlucky.headline < lucky.headline - 0.3 and is_as_good(unlucky, [lucky])
    assert not is_as_good(scores(0.9, 0.9, 0.1), [lucky])

    probe, dip = scores(*[0.9] * 25), scores(*[0.9] * 23, 0.4, 0.4)
    assert matches_probe(probe, probe, False) and not matches_probe(dip, probe, False)
    assert matches_probe(dip, probe, True)
    assert not matches_probe(scores(*[0.9] * 20, *[0.4] * 5), probe, True)


def test_the_surest_mistakes_come_first_and_only_those_as_sure_as_usual_doubt_the_label():
    right = [("ant", [0.9, 0.1, 0])] * 4 + [("bee", [0.3, 0.7, 0])]
    wrong = ("bee", [0.6, 0.4, 0]), ("bee", [0.95, 0.05, 0]), ("cat", [0.99, 0.01, 0])
    scorer = scorer_of(*right, *wrong)
    assert scorer.mistakes()[["picture", "is_suspect"]].tolist() == [
        (7, False),
        (6, True),
        (5, False),
    ]
    assert scorer.right_answers()["picture"].tolist() == [4, 0, 1, 2, 3]


def test_few_pictures_rare_classes_and_proposed_labels_are_warned_of():
    scorer = scorer_of(*[("ant", [1, 0, 0])] * 3)
    scorer.add([ClassLabel(1, Origin.MODEL)], class_prediction([0, 1, 0], CLASSES))
    proposed, few = scorer.scores().warnings
    assert proposed.startswith("A model proposed 1 of the 4 labels scored.")
    assert "only 4 pictures, the accuracy could be anywhere from 51% to 100%" in few
    many = scorer_of(*[("ant", [1, 0, 0])] * 100, ("cat", [0, 0, 1]))
    assert many.scores().warnings == ["Too few to trust, with under 10 pictures: cat."]


def test_scores_come_back_from_the_events_as_their_own_kind(tmp_path):
    scored = events.Scored(1, 0.5, scorer_of(("ant", [0.7, 0.2, 0.1])).scores(), True)
    unknown = events.as_lines([scored]).replace(b'"classify"', b'"from the future"')
    (tmp_path / "events").write_bytes(unknown + events.as_lines([scored]))
    assert events.EventReader(tmp_path / "events").read() == [scored]
