"""Start a coordinator and three flowgraphs on this machine, and score the model that they reach.

    ./run python examples/federate.py

Each flowgraph is federated_sensor.grc. It receives five of the ten classes, through a receiver that
is tuned worse than the shipped model expects.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from wser import load
from wser.federated.coordinator.state_store import CoordinatorStateStore
from wser.recipes import load_recipe
from wser.signals.random_generator import RandomGenerator
from wser.signals.source import DataRecipe, FrameSource

SENSORS = {  # the classes that each receives, and its largest carrier offset in Hz
    "north": ("BPSK,8PSK,QAM16,GFSK,WBFM", 1500),
    "east": ("QPSK,PAM4,QAM64,CPFSK,AM-DSB", 1800),
    "south": ("BPSK,QPSK,PAM4,QAM16,AM-DSB", 2100),
}


def start_process(exit_stack: ExitStack, *command: object, **options: object) -> subprocess.Popen:
    process = exit_stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
    exit_stack.callback(process.terminate)
    return process


def federate(directory: Path, rounds: int) -> Path:
    hub, flowgraph = directory / "hub", Path(__file__).with_name("federated_sensor.grc")
    subprocess.run(["grcc", "-o", directory, flowgraph], check=True, capture_output=True)
    with ExitStack() as exit_stack:
        options = f"--model wsernet --listen 127.0.0.1:0 --quorum 3 --pause 0 --rounds {rounds}"
        coordinator = start_process(
            exit_stack, "wser", "coordinator", hub, *options.split(), "--threads", 1
        )
        while not (hub / "log.jsonl").exists() or not (hub / "log.jsonl").stat().st_size:
            if coordinator.poll() is not None:
                sys.exit(1)
            time.sleep(0.1)
        sensors = {}
        for seed, (name, (classes, offset_hz)) in enumerate(SENSORS.items()):
            CoordinatorStateStore(hub).invite(
                name, invitation := directory / f"{name}.invitation", []
            )
            settings = ["-i", invitation, "-c", classes, "-o", offset_hz, "-s", seed]
            log = exit_stack.enter_context((directory / f"{name}.log").open("w"))
            script = directory / "federated_sensor.py"
            sensors[name] = start_process(exit_stack, sys.executable, script, *settings, stdout=log)
        while coordinator.poll() is None:
            for name, process in sensors.items():
                if process.poll() is not None:
                    sys.exit(f"{name} has stopped:\n{(directory / f'{name}.log').read_text()}")
            time.sleep(0.2)
    return hub / "model.safetensors"


def compare_models(model: Path) -> None:
    recipe, models = load_recipe(DataRecipe, "rml22"), [load("wsernet"), load(model)]
    print("\nAccuracy on all ten classes    shipped  federated")
    for name, (_, offset_hz) in SENSORS.items():
        channel = replace(recipe.channel, carrier_offset_hz=offset_hz)
        frames = FrameSource(
            replace(recipe, channel=channel, snr_db=(-6, 14))
        ).generate_mixed_frames(RandomGenerator(1), 2000)
        predictions = (loaded(frames.iq.numpy()).probabilities.argmax(1) for loaded in models)
        before, after = ((labels == frames.label.numpy()).mean() for labels in predictions)
        print(f"{f'{name}, within ±{offset_hz} Hz':<30}{before:>8.1%}{after:>11.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="wser-") as temporary_directory:
        compare_models(federate(Path(temporary_directory), arguments.rounds))
