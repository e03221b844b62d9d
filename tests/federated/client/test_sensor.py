"""A sensor that is busy at the last round, or has seen a newer coordinator."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
from support.federations import prepare_federation, read_events, wait_until

from wser.federated.client.sensor import Sensor
from wser.federated.client.sensor_state import SensorState
from wser.federated.coordinator.service import Coordinator
from wser.federated.frames import read_shard
from wser.federated.protocol.invitation import read_invitation
from wser.federated.transports.zmq_server import ZmqServer
from wser.nets.model_file import read_model


def create_sensor(directory, name, term=0):
    invitation = read_invitation(path := directory / f"{name}.invitation")
    state = SensorState(invitation, path)
    state.checkpoint.term = term
    shard = read_shard(directory / f"{name}.h5", invitation.model)
    return Sensor(invitation, state, lambda: shard)


@contextmanager
def run_sensors(*sensors):
    stop = threading.Event()
    with ThreadPoolExecutor(len(sensors)) as pool:
        futures = [pool.submit(sensor.run, stop, lambda status: None) for sensor in sensors]
        try:
            yield
        finally:
            stop.set()
    for future in futures:
        future.result()


@pytest.mark.parametrize("compress", [False, True])
def test_a_client_still_training_at_the_end_gets_the_last_model(tmp_path, compress):
    state_store = prepare_federation(tmp_path, ["fast", "slow"])
    settings = state_store.read_settings()
    config = replace(settings.plan, compress=compress)
    state_store.save_settings(replace(settings, plan=config))
    fast, slow = create_sensor(tmp_path, "fast"), create_sensor(tmp_path, "slow")

    def train_until_cancelled(*arguments):
        # Both clients are in the round now, so it may close without this one.
        coordinator.federation.config = replace(config, quorum=1, deadline_s=5)
        wait_until(lambda: slow.local_trainer.is_cancelled)
        return train(*arguments)

    def restore_deadline(event):
        if event["event"] == "round":
            coordinator.federation.config = config

    coordinator, train = Coordinator(state_store, restore_deadline), slow.local_trainer.train
    slow.local_trainer.train = train_until_cancelled
    with run_sensors(fast, slow):
        coordinator.serve(1)
        wait_until(lambda: fast.connection.is_finished and slow.connection.is_finished)
        assert not slow.local_trainer.is_cancelled
    (event,) = read_events(state_store, "round")
    assert (event["published"], event["dropped"]) == (
        True,
        {"slow": "no reply before the deadline"},
    )
    assert read_model(slow.state.model_path).weights_hash == state_store.read_model(1).weights_hash


def test_a_client_names_a_coordinators_lower_term(tmp_path):
    state_store = prepare_federation(tmp_path, ["a"])
    sensor, address = create_sensor(tmp_path, "a", term=3), state_store.read_settings().listen
    server = ZmqServer(
        address, state_store.secret_key, state_store.members.find_name, 10_000, term=2
    )
    with run_sensors(sensor):
        with closing(server):
            wait_until(lambda: sensor.get_status()["state"] != "connecting", server.wait)
            status = sensor.get_status()
        wait_until(lambda: sensor.get_status()["state"] == "connecting")
    assert status["state"] == "refused"
    assert f"{address} has term 2, and this sensor has seen term 3" in status["detail"]
    assert not sensor.is_refused  # it waits for the newer coordinator
