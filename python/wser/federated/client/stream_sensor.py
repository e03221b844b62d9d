"""The sensor of a Federated Sync block. It calibrates and exports each model for the flowgraph."""

from dataclasses import replace

import numpy as np
import torch

from wser.engine.export import get_cached_stage_graph
from wser.federated.client.sensor import Sensor
from wser.federated.client.sensor_state import SensorState
from wser.federated.frames import Shard, load_frames
from wser.federated.protocol.invitation import read_invitation
from wser.federated.worker_pipe import FlowgraphConnection
from wser.nets.model_file import ModelFile
from wser.signals.random_generator import RandomGenerator
from wser.signals.source import Frames
from wser.training.package import measure_int8_ranges
from wser.training.sampling.generated import GeneratedFrameSampler

_CALIBRATION_FRAMES = 128  # local frames, and as many generated frames


class StreamSensor(Sensor):
    def __init__(
        self,
        flowgraph: FlowgraphConnection,
        invitation: str,
        state: str,
        shares_features: bool,
        device: str,
    ) -> None:
        self._flowgraph, parsed_invitation = flowgraph, read_invitation(invitation)
        sensor_state = SensorState(parsed_invitation, invitation, state)
        super().__init__(
            parsed_invitation, sensor_state, self._fetch_shard, shares_features, device
        )
        self._generated_frames = np.empty((0, parsed_invitation.model.frame_length), np.complex64)
        if sampler := GeneratedFrameSampler.from_model(parsed_invitation.model):
            generated = sampler.generate_balanced_frames(RandomGenerator(0), _CALIBRATION_FRAMES)
            self._generated_frames = generated.iq.numpy()

    def is_ready(self) -> bool:
        return self._flowgraph.is_ready

    def prepare_model(self, model: ModelFile) -> ModelFile:
        local_frames = load_frames(self._fetch_shard().training).iq.numpy()
        calibration_frames = np.concatenate(
            [self._generated_frames, local_frames[:: 1 + len(local_frames) // _CALIBRATION_FRAMES]]
        )
        if not len(calibration_frames):
            return model
        model = replace(
            model,
            info=replace(model.info, int8_ranges=measure_int8_ranges(model, calibration_frames)),
        )
        for stage in ["classify", "enhance"][: 1 + model.has_enhancer]:
            get_cached_stage_graph(
                model, stage, "int8"
            )  # so that the flowgraph only has to read it
        return model

    def on_model_saved(self) -> None:
        self._flowgraph.send_fields(stored=self.state.checkpoint.round)

    def _fetch_shard(self) -> Shard:
        arrays = self._flowgraph.request_frames().load_arrays()
        frames, label = (
            torch.tensor(arrays["frames"].view(np.complex64)),
            torch.tensor(arrays["label"]),
        )
        unknown_snr = torch.full((len(label),), torch.nan)
        return Shard(Frames(frames[:, 0], frames[:, -1], label, unknown_snr), frames.shape[1] == 2)
