import numpy as np

from wser.training.score import Score, count_confusions


def test_an_invalid_prediction_is_an_error_and_an_absent_class_has_no_recall():
    labels, predictions = np.array([0, 0, 0, 0, 2]), np.array([0, 1, 3, 1, 2])
    confusion = count_confusions(labels, predictions, 4)
    assert confusion[0].tolist() == [1, 2, 0, 1]
    assert Score.from_confusion(confusion, ["a", "b", "c"]) == (0.4, {"a": 0.25, "c": 1})
