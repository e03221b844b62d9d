"""The release's coordinator directory, invitation and sensor state open whole, and resume."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from wser.federated.client.sensor import Sensor
from wser.federated.client.sensor_state import SensorState
from wser.federated.coordinator.state_store import CoordinatorStateStore
from wser.federated.frames import read_shard
from wser.federated.protocol.invitation import read_invitation
from wser.nets.model_file import read_model
from wser.signals.random_generator import RandomGenerator
from wser.training.sampling.generated import GeneratedFrameSampler


def read_json(path):
    return json.loads(Path(path).read_text())


def read_events():
    return [json.loads(line) for line in Path("hub/log.jsonl").read_text().splitlines()]


def test_the_settings_keep_every_key_and_value(wser_command):
    expected = yaml.safe_load(Path("hub/settings.yaml").read_text())
    expected["plan"]["quorum"] = 3
    wser_command("coordinator", "hub", "--quorum", 3, "--prepare")
    assert yaml.safe_load(Path("hub/settings.yaml").read_text()) == expected
    assert wser_command("invite", "hub") == "roof\n"


def test_the_progress_keeps_every_key_and_its_term_at_the_same_location(release_directory):
    location = f"{socket.gethostname()}:{(release_directory / 'hub').resolve()}"
    expected, events = read_json("hub/progress.json") | {"home": location}, read_events()
    Path("hub/progress.json").write_text(json.dumps(expected))
    CoordinatorStateStore("hub").take_ownership()
    assert (read_json("hub/progress.json"), read_events()) == (expected, events)


def test_an_invitation_keeps_every_key(tmp_path):
    read_invitation("roof.invitation").save(tmp_path / "copy.invitation")
    released, copy = read_json("roof.invitation"), read_json(tmp_path / "copy.invitation")
    assert released.pop("model").items() <= copy.pop("model").items()
    assert released == copy


def test_rehearsal_uses_the_outlier_fraction_of_the_models_recipe():
    info = read_invitation("roof.invitation").model
    frames = GeneratedFrameSampler.from_model(info).generate_training_frames(
        RandomGenerator(0), 400
    )
    assert (frames.label < 0).sum().item() == pytest.approx(100, abs=30)


def test_a_coordinator_and_its_sensor_resume_at_the_next_round(wser_command):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    document = read_json("roof.invitation")
    document["credentials"]["addresses"] = [address]  # the released port may be in use
    Path("roof.invitation").write_text(json.dumps(document))
    invitation, released_events = read_invitation("roof.invitation"), read_events()
    shard = read_shard("frames.h5", invitation.model)
    sensor = Sensor(invitation, SensorState(invitation, "roof.invitation"), lambda: shard)
    stop, statuses = threading.Event(), []
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(sensor.run, stop, statuses.append)
        try:
            wser_command("coordinator", "hub", "--listen", address, "--rounds", 3)
        finally:
            stop.set()
    future.result()
    events = read_events()
    assert events[: len(released_events)] == released_events
    start, last = events[len(released_events)], events[-1]
    assert (start["term"], start["round"], start["strategy"]) == (2, 2, "fedprox+")
    assert (last["round"], last["clients"], last["published"]) == (3, ["roof"], True)
    assert last.keys() == released_events[-1].keys()
    assert last["bytes_down"] < 1000  # the sensor's stored model was current, so none was sent
    assert statuses[0]["round"] == 2
    assert read_json("roof.state/sensor.json") == {
        "format": "wser-sensor-1",
        "coordinator_key": read_json("hub/keys.json")["public_key"],
        "term": 2,
        "round": 3,
    }
    expected_hash = read_model("hub/models/000000003.safetensors").weights_hash
    assert read_model("roof.state/model.safetensors").weights_hash == expected_hash
