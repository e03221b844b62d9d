"""The Federated Sync block."""

import threading
from pathlib import Path
from typing import Any

import gnuradio.blocks as blocks
import gnuradio.gr as gr
import pmt
from gnuradio.wser.block import Items
from gnuradio.wser.stream_block import StreamBlock
from gnuradio.wser.tags import LABEL, Tag, split_at_tags

from wser.engine.device import choose_device, choose_threads
from wser.errors import WserError, make_unknown_name_error
from wser.federated.client.reservoir import FrameReservoir
from wser.federated.client.sensor_state import SensorState
from wser.federated.coordinator.state_store import CoordinatorStateStore
from wser.federated.protocol.invitation import Invitation, read_invitation, split_address
from wser.federated.protocol.message import Message, serialise_arrays
from wser.federated.worker_supervisor import WorkerSupervisor
from wser.reports.federation import format_event

_PORTS = ("model", "status")
_MAX_WARNINGS = 100


class federated_sync(gr.hier_block2):
    """Train a shared model on labelled frames, and send each global model from `model`.

    clean:            adds an input for the clean frames. Without it the enhancer is not trained.
    label:            the class of frames before the first `label` tag; empty for none.
    frames_per_class: the maximum number kept. `min_frames` in all are needed to join a round.
    state:            where the latest model is kept; by default, beside the invitation.
    host:             a coordinator's directory to serve too, at `listen` if that is given.
    share_features:   agree to send FedeAMR-CFF's feature vectors.
    device, threads:  for the training.
    """

    def __init__(
        self,
        invitation: str | Path,
        clean: bool = False,
        label: str = "",
        frames_per_class: int = 500,
        min_frames: int = 200,
        state: str | Path = "",
        host: str | Path = "",
        listen: str = "",
        share_features: bool = False,
        device: str = "auto",
        threads: int = 1,
        frame_length: int | None = None,
    ) -> None:
        parsed_invitation, input_count = read_invitation(invitation), 1 + clean
        info, sensor_state = (
            parsed_invitation.model,
            SensorState(parsed_invitation, invitation, state),
        )
        if frame_length not in (None, info.frame_length):
            raise WserError(
                f"frame_length is {frame_length}, but this federation's {info.network} takes "
                f"frames of {info.frame_length} samples"
            )
        reservoir = FrameReservoir(info.classes, frames_per_class, input_count, info.frame_length)
        if not 2 <= min_frames <= (capacity := frames_per_class * len(info.classes)):
            raise WserError(
                f"min_frames must be from 2 to the store's {capacity:,}, not {min_frames}"
            )
        if label.strip() and reservoir.find_class_index(label.strip()) is None:
            raise make_unknown_name_error("label", label, info.classes)
        common_options = {"device": choose_device(device), "threads": choose_threads(threads)}
        sensor_options = {
            "invitation": str(Path(invitation).expanduser().absolute()),
            "state": str(sensor_state.directory),
            "shares_features": bool(share_features),
        }
        roles = {"learner": common_options | sensor_options}
        if host:
            roles["coordinator"] = common_options | _build_coordinator_options(
                host, listen, parsed_invitation
            )

        item_size = gr.sizeof_gr_complex * info.frame_length
        super().__init__(
            "federated_sync",
            gr.io_signature(input_count, input_count, item_size),
            gr.io_signature(0, 0, 0),
        )
        self._interleaver = blocks.streams_to_vector(item_size, input_count)
        self._sync = _Sync(
            parsed_invitation, sensor_state, reservoir, input_count, min_frames, roles
        )
        self.set_label(label)
        for port in range(input_count):
            self.connect((self, port), (self._interleaver, port))
        self.connect(self._interleaver, self._sync)
        for name in _PORTS:
            self.message_port_register_hier_out(name)
            self.msg_connect(self._sync, name, self, name)

    @property
    def error(self) -> Exception | None:
        return self._sync.error

    def status(self) -> dict[str, Any]:
        """Return the last `status` message."""
        return self._sync.status

    def set_label(self, label: str) -> None:
        """Give the frames from now on this class. With an empty one they are not kept."""
        self._sync.label = label.strip()


def _build_coordinator_options(
    host: str | Path, listen: str, parsed_invitation: Invitation
) -> dict[str, Any]:
    state_store = CoordinatorStateStore(host)
    if state_store.public_key != parsed_invitation.credentials.coordinator_key:
        raise WserError(f"{host} is not the federation that {parsed_invitation.name} is invited to")
    split_address(listen or state_store.read_settings().listen, min_port=0)
    return {"state_directory": str(state_store.path.absolute()), "listen": listen}


class _Sync(StreamBlock):
    def __init__(
        self,
        parsed_invitation: Invitation,
        sensor_state: SensorState,
        reservoir: FrameReservoir,
        input_count: int,
        min_frames: int,
        roles: dict[str, dict[str, Any]],
    ) -> None:
        super().__init__("federated_sync", parsed_invitation.model.frame_length * input_count)
        self.label = ""
        self.status: dict[str, Any] = {}
        self._info, self._sensor_state, self._reservoir = (
            parsed_invitation.model,
            sensor_state,
            reservoir,
        )
        self._min_frames, self._roles = min_frames, roles
        self._send_model, self._send_status = map(self.add_publisher, _PORTS)
        self._round = sensor_state.checkpoint.round
        self._supervisors: list[WorkerSupervisor] = []
        self._logged_warnings: set[str] = set()
        self._status_lock = threading.Lock()

    def begin(self) -> None:
        self.status = {}
        self._report_status("starting", "the training process")
        if self._sensor_state.model_path.exists():
            self._publish_model()
        self._supervisors = [
            WorkerSupervisor(role, options, self._handle_message)
            for role, options in self._roles.items()
        ]

    def process(self, items: Items, tags: list[Tag]) -> None:
        frames = items.reshape(len(items), -1, self._info.frame_length)
        for run, run_tags in split_at_tags(len(items), tags, (LABEL,)):
            for value in (tag.value for tag in run_tags if tag.key == LABEL):
                self.label = str(value) if pmt.is_symbol(value) else "(not a name)"
            label = self.label
            if (class_index := self._reservoir.find_class_index(label)) is not None:
                self._reservoir.add(class_index, frames[run])
            elif label:
                known = ", ".join(self._info.classes)
                self._warn_once(f"not keeping frames labelled {label}: the classes are {known}")

    def finish(self) -> None:
        self.log.warn("leaving the federation, as the stream has ended: repeat a file to stay")

    def close(self) -> None:
        while self._supervisors:
            self._supervisors.pop().stop()

    def _handle_message(self, message: Message) -> Message | None:
        header = message.header
        if "request_frames" in header:
            return Message({}, serialise_arrays(self._reservoir.get_snapshot()))
        if "status" in header:
            self._round = header["status"]["round"]
            self._report_status(header["status"]["state"], header["status"]["detail"])
            return Message(
                {"ready": sum(self._reservoir.get_counts().values()) >= self._min_frames}
            )
        if "stored" in header:
            self._round = header["stored"]
            self._publish_model()
        elif "event" in header:
            self.log.info(f"coordinator: {format_event(header['event'])}")
        else:
            self._warn_once(f"{header['failed']}; trying again")
            self._report_status("failed", header["failed"])
        return None

    def _publish_model(self) -> None:
        self._send_model({"path": str(self._sensor_state.model_path), "round": self._round})

    def _report_status(self, state: str, detail: str) -> None:
        counts = self._reservoir.get_counts()
        status = {"state": state, "detail": detail, "round": self._round}
        with self._status_lock:
            if any(self.status.get(key) != status[key] for key in ("state", "detail")):
                self.log.info(f"{state}: {detail}")
            status |= {"frames": sum(counts.values()), "classes": len(counts)}
            if status != self.status:
                self.status = status
                self._send_status(status)

    def _warn_once(self, text: str) -> None:
        if text not in self._logged_warnings and len(self._logged_warnings) < _MAX_WARNINGS:
            self._logged_warnings.add(text)
            self.log.warn(text)
