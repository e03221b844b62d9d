"""The Federated Sync block's subprocesses. They run at low priority, and exit with it."""

import json
import os
import signal
import sys
import threading
from typing import Any

from wser.errors import WserError
from wser.federated.worker_pipe import FlowgraphConnection

_NICENESS = 10


def run_coordinator(
    flowgraph: FlowgraphConnection, state_directory: str, listen: str, device: str
) -> None:
    from dataclasses import replace

    from wser.federated.coordinator.service import Coordinator
    from wser.federated.coordinator.state_store import CoordinatorStateStore
    from wser.files import lock_directory

    state_store = CoordinatorStateStore(state_directory)
    with lock_directory(state_store.path):
        if listen:
            state_store.save_settings(replace(state_store.read_settings(), listen=listen))
        Coordinator(state_store, lambda event: flowgraph.send_fields(event=event), device).serve()


def run_sensor(flowgraph: FlowgraphConnection, **options: Any) -> None:
    from wser.federated.client.stream_sensor import StreamSensor

    StreamSensor(flowgraph, **options).run(
        threading.Event(), lambda status: flowgraph.send_fields(status=status)
    )


def main(descriptor: str, role: str, arguments: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the flowgraph handles Ctrl-C
    os.nice(_NICENESS)
    flowgraph, options = FlowgraphConnection(int(descriptor)), json.loads(arguments)
    import torch

    torch.set_num_threads(options.pop("threads"))
    try:
        run_coordinator(flowgraph, **options) if role == "coordinator" else run_sensor(
            flowgraph, **options
        )
    except (WserError, OSError) as error:
        flowgraph.send_fields(failed=str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
