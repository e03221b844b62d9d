"""The whole pipeline on fresh scenes of the training generator: recall, errors and calibration.

./run python benchmarks/validation.py [--scenes N] [--seed S]

Each scene is one analysis window. Bands match as in the strict score.
"""

import argparse
from collections import Counter

import numpy as np
from recognition import recognize_stream
from strict_score import Signal, is_band_match, score_capture

from wser import load
from wser.families import CARRIER, UNKNOWN, get_family
from wser.recipes import load_recipe
from wser.signals.air.transmitters import CLASSES
from wser.signals.random_generator import RandomGenerator, RandomStreamId
from wser.signals.scenes.source import SceneRecipe, SceneSource

# The length, rate and number of the scenes in one batch.
BATCHES = ((2**14, 250e3, 4), (2**16, 250e3, 10), (2**16, 48e3, 4), (2**19, 2.4e6, 2))
LABELS = (*CLASSES, CARRIER)  # the last is a spur


def generate_captures(scene_count, seed):
    """Yield samples, their rate, and each modulated signal with its label."""
    source = SceneSource(load_recipe(SceneRecipe, "air"))
    for batch_index in range(scene_count // sum(count for *_, count in BATCHES)):
        rng = RandomGenerator((seed, RandomStreamId.EVALUATION, batch_index))
        for length, rate, count in BATCHES:
            samples, boxes = source.generate_scenes(rng, count, length)
            for index in range(count):
                scene_boxes = boxes.select(boxes.scene == index)
                rows = zip(
                    scene_boxes.label.tolist(),
                    scene_boxes.low.tolist(),
                    scene_boxes.high.tolist(),
                    strict=True,
                )
                yield (
                    samples[index].numpy(),
                    rate,
                    {
                        Signal(get_family(LABELS[label]), low * rate, high * rate): LABELS[label]
                        for label, low, high in rows
                        if LABELS[label] != CARRIER
                    },
                )


def print_scores(model, captures):
    scores, outcomes = [], []
    for samples, rate, labels in captures:
        emissions = recognize_stream(model, [samples], rate)
        scores.append(score_capture(list(labels), emissions))
        for emission in emissions:
            if emission["label"] not in (CARRIER, UNKNOWN):
                matches = [signal for signal in labels if is_band_match(emission, signal)]
                names = {name for signal in matches for name in (labels[signal], signal.family)}
                # The scenes have no hertz, by which the tracker tells WBFM from NBFM.
                label = "fm" if emission["family"] == "fm" else emission["label"]
                outcomes.append((emission["confidence"], label in names))
    false_families = Counter(item["family"] for score in scores for item in score.false_emissions)
    print(f"signals right: {np.mean([score.right_fraction for score in scores]):.1%}")
    print(f"scenes clean: {np.mean([score.is_clean for score in scores]):.1%} of {len(scores)}")
    print(f"false emissions: {false_families.total()} {dict(false_families)}")
    confidence, is_right = np.array(outcomes).T
    for low, high in ((0, 0.6), (0.6, 0.8), (0.8, 0.9), (0.9, 0.97), (0.97, 1)):
        if (rows := (confidence > low) & (confidence <= high)).any():
            print(
                f"confidence {confidence[rows].mean():.0%}: "
                f"{is_right[rows].mean():.0%} of {rows.sum()} right"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print_scores(load("air", threads=1), generate_captures(arguments.scenes, arguments.seed))


if __name__ == "__main__":
    main()
