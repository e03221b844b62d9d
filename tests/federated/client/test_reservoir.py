import numpy as np

from wser.federated.client.reservoir import FrameReservoir


def test_the_reservoir_is_bounded_balanced_and_a_uniform_sample():
    reservoir = FrameReservoir(["common", "rare", "absent"], 100, 1, 2)
    frames = np.arange(1, 5001, dtype=np.complex64).repeat(2).reshape(-1, 1, 2)
    for chunk in np.split(frames, 50):
        reservoir.add(0, chunk)
    reservoir.add(1, np.complex64([[[7, 7]], [[0, 0]], [[1, np.nan]]]))
    assert reservoir.get_counts() == {"common": 100, "rare": 1}
    snapshot = reservoir.get_snapshot()
    assert snapshot["label"].tolist() == [0] * 100 + [1]
    assert abs(snapshot["frames"][:100, 0, 0].mean() - 2500) < 4 * 5000 / np.sqrt(12 * 100)
    assert snapshot["frames"][100, 0, 0] == 7
