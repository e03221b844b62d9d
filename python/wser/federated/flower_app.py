"""The app for Flower's deployment runtime: the coordinator and `wser client`, over its network."""

import torch

from wser.engine.device import choose_device, choose_threads
from wser.errors import WserError
from wser.federated.client.flower_client import create_client_app
from wser.federated.client.node import Node
from wser.federated.coordinator.service import Coordinator
from wser.federated.coordinator.state_store import CoordinatorStateStore
from wser.federated.frames import read_shard
from wser.federated.model_runner import ModelRunner
from wser.federated.protocol.invitation import read_invitation
from wser.federated.transports.flower import GridTransport, app, serverapp
from wser.files import lock_directory
from wser.reports.federation import format_event


def _create_node(context: app.Context) -> Node:
    config = context.node_config
    if not {"invitation", "dataset"} <= config.keys():
        raise WserError("""give --node-config 'invitation="FILE" dataset="FILE"'""")
    torch.set_num_threads(choose_threads(config.get("threads")))
    invitation = read_invitation(config["invitation"])
    shard, model_runner = (
        read_shard(config["dataset"], invitation.model),
        ModelRunner(invitation.model, choose_device("auto")),
    )
    return Node(invitation.name, model_runner, lambda: shard, config.get("share-features") is True)


client = create_client_app(_create_node)
server = serverapp.ServerApp()


@server.main()
def _serve(grid: serverapp.Grid, context: app.Context) -> None:
    state_store = CoordinatorStateStore(context.run_config["directory"])
    with lock_directory(state_store.path):
        coordinator = Coordinator(state_store, lambda event: print(format_event(event), flush=True))
        coordinator.run(
            GridTransport(grid, coordinator.warn), "Flower", context.run_config["rounds"]
        )
