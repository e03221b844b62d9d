"""F1 on generated scenes that share no code with training. Speech requires espeak-ng.

./run python benchmarks/scene_f1.py [NAME...] [--seeds 0 1 2] [--cache DIRECTORY] [--verbose]
"""

import argparse
import shutil
from pathlib import Path
from statistics import fmean

from independent_scenes.cache import load_scene
from independent_scenes.catalogue import SCENE_GENERATORS
from independent_scenes.receiver import Scene
from recognition import format_emission, format_signal, recognize_stream
from strict_score import Score, score_scene

from wser import load
from wser.engine.model import Model


def evaluate_scene(model: Model, scene: Scene) -> Score:
    return score_scene(scene.signals, recognize_stream(model, [scene.samples], scene.sample_rate))


def print_scene_scores(name: str, scores_by_seed: dict[int, Score], verbose: bool) -> None:
    scores = scores_by_seed.values()
    print(
        f"{name:26}{fmean(score.f1 for score in scores):6.3f}"
        f"{sum(score.signal_count for score in scores):9}"
        f"{sum(len(score.missed_signals) for score in scores):8}"
        f"{sum(len(score.false_emissions) for score in scores):7}",
        flush=True,
    )
    if verbose:
        for seed, score in scores_by_seed.items():
            for signal in score.missed_signals:
                print(f"  seed {seed} missed {format_signal(signal)}")
            for emission in score.false_emissions:
                print(f"  seed {seed} false  {format_emission(emission)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a substring of scene names")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], metavar="SEED")
    parser.add_argument("--cache", type=Path, metavar="DIRECTORY", help="0.5 GB for each seed")
    parser.add_argument("--verbose", action="store_true", help="list missed and false emissions")
    arguments = parser.parse_args()
    for pattern in arguments.names:
        if not any(pattern in name for name in SCENE_GENERATORS):
            parser.error(f"NAME {pattern!r} matches none of: {', '.join(SCENE_GENERATORS)}")
    if min(arguments.seeds) < 0:
        parser.error(f"--seeds must be 0 or more, got {min(arguments.seeds)}")
    if shutil.which("espeak-ng") is None:
        parser.error("espeak-ng is not on PATH: install the espeak-ng package")

    model, f1_values = load("air", threads=1), []
    print(f"{'scene':26}{'F1':>6}{'signals':>9}{'missed':>8}{'false':>7}")
    for name in SCENE_GENERATORS:
        if any(pattern in name for pattern in arguments.names or [""]):
            scores_by_seed = {
                seed: evaluate_scene(model, load_scene(name, seed, arguments.cache))
                for seed in arguments.seeds
            }
            print_scene_scores(name, scores_by_seed, arguments.verbose)
            f1_values += [score.f1 for score in scores_by_seed.values()]
    print(f"{'mean':26}{fmean(f1_values):6.3f}")


if __name__ == "__main__":
    main()
