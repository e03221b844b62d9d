"""A node as a Flower client."""

import json
from collections.abc import Callable

import safetensors.torch

from wser.federated.client.node import Node
from wser.federated.protocol.message import Message, serialise_arrays
from wser.federated.protocol.weights import Weights
from wser.federated.transports.flower import app, clientapp, decode_content, encode_content


def create_client_app(create_node: Callable[[app.Context], Node]) -> clientapp.ClientApp:
    """Flower creates a client for each message, so the node's state is kept in the context."""
    client = clientapp.ClientApp()

    @client.train()
    def handle_message(message: app.Message, context: app.Context) -> app.Message:
        node, request = create_node(context), decode_content(message)[0]
        _restore_state(node, context.state)
        reply = node.handle_request(request) if request.header else Message({})
        _save_state(node, context.state)
        status = json.dumps(node.get_client_status().to_fields())
        return app.Message(encode_content(reply, name=node.name, presence=status), reply_to=message)

    return client


def _save_state(node: Node, state: app.RecordDict) -> None:
    weights = serialise_arrays(node.weights._asdict())
    state["model"] = app.ConfigRecord({"holds": node.model_digest, "weights": weights})
    state["optimiser"] = app.ConfigRecord(
        {
            name: safetensors.torch.save({key: value.contiguous() for key, value in saved.items()})
            for name, saved in node.local_trainer.optimiser_state.items()
        }
    )


def _restore_state(node: Node, state: app.RecordDict) -> None:
    if "model" in state:
        node.model_digest = state["model"]["holds"]
        node.weights = Weights(**Message({}, state["model"]["weights"]).load_arrays())
        node.local_trainer.optimiser_state = {
            name: safetensors.torch.load(saved) for name, saved in state["optimiser"].items()
        }
