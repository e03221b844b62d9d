"""The coordinator and its clients as processes, and their commands."""

import json
import multiprocessing
import random
import shutil
import time
from dataclasses import replace

import numpy as np
import pytest
from support.federations import (
    TIMEOUT_S,
    find_free_address,
    prepare_federation,
    read_events,
    run_command,
    wait_until,
)

from wser import load
from wser.federated.coordinator.state_store import CoordinatorStateStore
from wser.federated.protocol.invitation import read_invitation
from wser.files import lock_directory
from wser.nets.model_file import read_model


@pytest.fixture
def start_command():
    """Return a function that starts a command, without waiting for torch's import each time."""
    context, processes = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(
        [
            "torch._dynamo",
            "wser.cli",
            "wser.federated.coordinator.service",
            "wser.federated.client.sensor",
        ]
    )

    def start_command(*arguments):
        processes.append(context.Process(target=run_command, args=arguments))
        processes[-1].start()
        return processes[-1]

    yield start_command
    for process in processes:
        process.kill()
        process.join()


def get_client_arguments(directory, name):
    return "client", directory / f"{name}.invitation", directory / f"{name}.h5"


def join_successfully(*processes):
    for process in processes:
        process.join(TIMEOUT_S)
    return [process.exitcode for process in processes] == [0] * len(processes)


def read_finished_rounds(state_store):
    return [event for event in read_events(state_store, "round") if event["finished"]]


def read_model_hash(directory):
    return read_model(directory / "model.safetensors").weights_hash


def test_killing_any_process_at_any_moment_loses_no_round_and_changes_no_model(
    tmp_path, start_command
):
    def prepare_commands(name):
        state_store = prepare_federation(tmp_path / name, ["a", "b"])
        coordinator_arguments = "coordinator", state_store.path, "--strategy", "fedprox+"
        return state_store, [
            coordinator_arguments,
            get_client_arguments(tmp_path / name, "a"),
            get_client_arguments(tmp_path / name, "b"),
        ]

    state_store, command_lines = prepare_commands("killed")
    processes, random_generator = [start_command(*line) for line in command_lines], random.Random(1)
    for kill_index, process_index in enumerate((1, 0, 2, 0)):
        target_round = state_store.read_checkpoint().rounds_done + 1
        wait_until(
            lambda target_round=target_round: (
                state_store.read_checkpoint().rounds_done >= target_round
            )
        )
        time.sleep(random_generator.uniform(0, 0.1))
        processes[process_index].kill()
        processes[process_index].join()
        assert state_store.read_checkpoint().rounds_done >= max(
            target_round, len(read_finished_rounds(state_store))
        )
        last_round = state_store.read_checkpoint().rounds_done + 2
        processes[process_index] = start_command(
            *command_lines[process_index], *(["--rounds", last_round] if kill_index == 3 else [])
        )
    assert join_successfully(*processes)
    assert [event["round"] for event in read_finished_rounds(state_store)] == list(
        range(1, last_round + 1)
    )

    uninterrupted_store, command_lines = prepare_commands("uninterrupted")
    assert join_successfully(
        start_command(*command_lines[0], "--rounds", last_round),
        start_command(*command_lines[1]),
        start_command(*command_lines[2]),
    )
    model_directories = (state_store.path, tmp_path / "killed/a.state", tmp_path / "killed/b.state")
    assert {read_model_hash(directory) for directory in model_directories} == {
        read_model_hash(uninterrupted_store.path)
    }
    assert read_finished_rounds(uninterrupted_store)[-1]["accuracy"] > 0.7
    assert load(uninterrupted_store.path / "model.safetensors").classes == [
        "BPSK",
        "GFSK",
        "AM-DSB",
    ]


def test_the_role_moves_with_the_directory_and_the_old_coordinator_is_ignored(
    tmp_path, start_command
):
    old_store = prepare_federation(tmp_path, ["a"], other_address := find_free_address())
    client, first = (
        start_command(*get_client_arguments(tmp_path, "a")),
        start_command("coordinator", old_store.path),
    )
    wait_until(lambda: old_store.read_checkpoint().rounds_done)
    first.kill()
    first.join()
    rounds_done, new_store = (
        old_store.read_checkpoint().rounds_done,
        CoordinatorStateStore(shutil.copytree(old_store.path, tmp_path / "new")),
    )
    start_command("coordinator", new_store.path, "--listen", other_address, "--pause", 1000)
    wait_until(lambda: new_store.read_checkpoint().rounds_done == rounds_done + 1)
    wait_until(lambda: read_model_hash(tmp_path / "a.state") == read_model_hash(new_store.path))
    client.kill()
    client.join()
    start_command(*get_client_arguments(tmp_path, "a"))
    start_command("coordinator", old_store.path)
    wait_until(
        lambda: any(
            "replaced this one" in event["text"] for event in read_events(old_store, "warning")
        )
    )
    assert (
        old_store.read_checkpoint().term,
        new_store.read_checkpoint().term,
        old_store.read_checkpoint().rounds_done,
    ) == (1, 2, rounds_done)


def test_a_revoked_client_exits_with_the_reason(tmp_path, start_command, wser_command):
    state_store = prepare_federation(tmp_path, ["a"])
    client, _ = (
        start_command(*get_client_arguments(tmp_path, "a")),
        start_command("coordinator", state_store.path),
    )
    wait_until(lambda: state_store.read_checkpoint().rounds_done)
    wser_command("invite", state_store.path, "a", "--revoke")
    client.join(TIMEOUT_S)
    assert client.exitcode == 1
    with pytest.raises(SystemExit, match="or revoked it: ask for a new one"):
        wser_command(*get_client_arguments(tmp_path, "a"))
    wait_until(lambda: read_events(state_store, "warning"))  # it is logged after the refusal
    assert "not invited" in read_events(state_store, "warning")[-1]["text"]


def save_rounds(state_store, count):
    first = state_store.read_model(0)
    for round_number in range(1, count + 1):
        model = replace(
            first,
            weights={key: np.array(value + round_number) for key, value in first.weights.items()},
        )
        progress = replace(
            state_store.read_checkpoint(), rounds_done=round_number, model_round=round_number
        )
        state_store.save_round(progress, model, {"event": "round", "round": round_number})


def test_rolling_back_restores_a_kept_model_and_keeps_the_round_count(
    tmp_path, wser_command, monkeypatch
):
    monkeypatch.setattr("wser.federated.coordinator.state_store.RETAINED_MODEL_COUNT", 2)
    save_rounds(state_store := prepare_federation(tmp_path, ["a"]), 4)
    with pytest.raises(SystemExit, match="no model of round 2, only of 0, 3, 4"):
        wser_command("coordinator", state_store.path, "--roll-back", 2)
    wser_command("coordinator", state_store.path, "--roll-back", 3)
    assert read_model_hash(state_store.path) == state_store.read_model(3).weights_hash
    assert state_store.read_checkpoint().rounds_done == 4


def test_a_round_stored_just_before_a_kill_gets_its_line_in_the_log(tmp_path):
    save_rounds(state_store := prepare_federation(tmp_path, ["a"]), 2)
    log = state_store.path / "log.jsonl"
    full_log = log.read_text()
    log.write_text(full_log.splitlines(keepends=True)[0])
    for _ in range(2):
        state_store.take_ownership()
        assert log.read_text() == full_log


def test_the_commands_set_up_a_federation_with_private_keys(tmp_path, wser_command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wser_command("coordinator", "hub", "--model", "wsernet", "--prepare", "--quorum", 3)
    wser_command("invite", "hub", "roof")
    invitation = read_invitation("roof.invitation")
    assert invitation.credentials.addresses == ("127.0.0.1:5570",)
    assert invitation.model.classes == read_model("wsernet").info.classes
    assert {
        (tmp_path / name).stat().st_mode & 0o777 for name in ("roof.invitation", "hub/keys.json")
    } == {0o600}
    assert wser_command("invite", "hub") == "roof\n"
    assert CoordinatorStateStore("hub").read_settings().plan.quorum == 3


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("coordinator new", "make one with `wser coordinator new --model"),
        ("coordinator . --model wsernet --prepare", "holds other files"),
        ("coordinator hub --model wsernet", "began from another model"),
        ("coordinator hub --listen 5570", "write HOST:PORT"),
        ("coordinator hub --strategy mean", "unknown strategy"),
        ("coordinator hub --quorum 0", "quorum: must be from 1"),
        ("coordinator hub --validation a.h5", "no validation frames"),
        ("coordinator hub", "in use by another process"),
        ("invite hub a", "already invited"),
        ("invite hub ../b", "cannot be a sensor's name"),
        ("invite hub b --out a.h5", "exists"),
        ("invite hub b --address nowhere", "write HOST:PORT"),
        ("invite hub b --revoke", "unknown sensor"),
        ("client a.h5 a.h5", "not a wser invitation"),
        ("client newer.invitation a.h5", "needs a newer gr-wser"),
        ("client damaged.invitation a.h5", "is damaged: a key is not valid"),
        ("client a.invitation a.invitation", "is not a dataset"),
        ("client a.invitation a.h5 --state hub", "would be replaced"),
    ],
)
def test_a_user_error_gets_one_line_and_changes_nothing(
    tmp_path, wser_command, monkeypatch, command, line
):
    monkeypatch.chdir(tmp_path)
    state_store = prepare_federation(tmp_path, ["a"])
    state_store.take_ownership()
    fields, settings = (
        json.loads((tmp_path / "a.invitation").read_text()),
        state_store.read_settings(),
    )
    (tmp_path / "newer.invitation").write_text(json.dumps(fields | {"format": "wser-invitation-2"}))
    fields["credentials"]["secret_key"] = "short"
    (tmp_path / "damaged.invitation").write_text(json.dumps(fields))
    with lock_directory(state_store.path), pytest.raises(SystemExit, match=line):
        wser_command(*command.split())
    assert (state_store.read_settings(), state_store.members.list_names()) == (settings, ["a"])
