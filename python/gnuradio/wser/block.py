"""The base of every Python block: failures, messages and output."""

import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import gnuradio.gr as gr
import pmt
from gnuradio.wser._runtime import flowgraph, publishers
from gnuradio.wser.messages import Pmt, to_pmt
from gnuradio.wser.tags import Tag
from numpy.typing import NDArray

from wser.errors import WserError

Items = NDArray[Any]

WORK_DONE = -1


class Block(gr.basic_block):
    """A source overrides `advance`. A block with an input derives from `StreamBlock`.

    An exception in `begin`, `advance` or `close` is logged, kept as `error`, and stops the
    whole flowgraph.
    """

    def __init__(self, name: str, in_sig: Any = None, out_sig: Any = None) -> None:
        flowgraph.release_unused_blocks()
        super().__init__(name, in_sig, out_sig)
        self.set_tag_propagation_policy(gr.TPP_DONT)
        self.log = gr.logger(self.alias())
        self.error: Exception | None = None
        self.emitted = 0  # items since the flowgraph started
        self._output_queue: deque[Sequence[Items]] = deque()
        self._connected_outputs, self._has_ended = 0, False
        self._output_ports: list[str] = []
        self._message_handlers: dict[str, Callable[[Pmt], None]] = {}

    def begin(self) -> None:
        """Prepare for a stream. Offsets start from 0 at every start() and unlock()."""

    def advance(self, inputs: Sequence[Items]) -> bool:
        """Do a bounded amount of work. Return False at the end of the stream."""
        raise NotImplementedError

    def close(self) -> None:
        """Release the resources of `begin`. Items can no longer be emitted.

        A message published here reaches only the subscribers that call `drain_messages`.
        """

    def emit(self, *outputs: Items) -> None:
        """Queue equally many items for each output, of any number. They are not copied."""
        self.emitted += len(outputs[0])
        if self._connected_outputs and len(outputs[0]):
            self._output_queue.append(outputs)

    def emit_tag(self, key: str, value: object, offset: int | None = None) -> None:
        """Tag every output at `offset`: by default, the next item to be emitted."""
        tag = Tag(0, key, to_pmt(value), self.alias_pmt())
        self.pass_tag(tag, self.emitted if offset is None else offset)

    def pass_tag(self, tag: Tag, offset: int) -> None:
        for port in range(self._connected_outputs):
            self.gateway.add_item_tag(port, offset, pmt.intern(tag.key), tag.value, tag.source)

    def add_publisher(self, port: str) -> Callable[[object], None]:
        """Add a message output, and return the function that sends a Python value from it."""
        name, gateway = pmt.intern(port), self.gateway
        gateway.message_port_register_out(name)
        self._output_ports.append(port)
        return lambda value: gateway.message_port_pub(name, to_pmt(value))

    def add_handler(self, port: str, handle: Callable[[Pmt], None]) -> None:
        """Add a message input. A message that makes `handle` raise is logged and dropped."""

        def guarded_handler(message: Pmt) -> None:
            with self.log_errors(f"a message to its {port} port"):
                handle(message)

        guarded_handler.__name__ = f"_guarded_{port}"  # GNU Radio looks the handler up by name
        setattr(self, guarded_handler.__name__, guarded_handler)
        self.message_port_register_in(pmt.intern(port))
        self.set_msg_handler(pmt.intern(port), guarded_handler)
        self._message_handlers[port] = guarded_handler

    def drain_messages(self, *ports: str) -> None:
        """In `close`: wait for this block's publishers to stop, then handle `ports`' queues."""
        publishers.wait_for_publishers(self.gateway)
        for port in ports:
            while not self.gateway.empty_p(pmt.intern(port)):
                self._message_handlers[port](self.gateway.delete_head_nowait(pmt.intern(port)))

    @contextmanager
    def log_errors(self, description: str) -> Iterator[None]:
        """Log and suppress an exception. For handlers and setters: Qt aborts if a slot raises."""
        try:
            yield
        except Exception as error:
            self.log.warn(f"ignored {description}: {error}")

    def fail(self, error: Exception) -> None:
        """Log the cause and stop the whole flowgraph."""
        self.error = error
        is_user_error = isinstance(error, WserError | OSError)
        cause = str(error) if is_user_error else "".join(traceback.format_exception(error)).rstrip()
        self.log.error(f"stopping the flowgraph: {cause}")
        flowgraph.stop_parent_flowgraph(self)

    # The scheduler calls the following methods.

    def to_basic_block(self) -> Any:
        flowgraph.keep_alive(self)
        return super().to_basic_block()

    def start(self) -> bool:
        self.error, self.emitted, self._has_ended = None, 0, False
        self._output_queue.clear()
        self._connected_outputs = self.detail().noutputs()
        publishers.register_publisher(self.gateway, self._output_ports)
        return self._run_hook(self.begin)

    def stop(self) -> bool:
        try:
            return self._run_hook(self.close)
        finally:
            publishers.unregister_publisher(self.gateway)

    def _run_hook(self, hook: Callable[[], None]) -> bool:
        try:
            hook()
        except Exception as error:
            self.fail(error)
        return self.error is None

    def general_work(self, inputs: Sequence[Items], outputs: Sequence[Items]) -> int:
        if self.error:
            return WORK_DONE
        try:
            if not self._output_queue and not self._has_ended:
                self._has_ended = not self.advance(inputs)
            if self._output_queue:
                return self._write_queued_items(outputs)
        except Exception as error:
            self.fail(error)
            return WORK_DONE
        return WORK_DONE if self._has_ended else 0

    def _write_queued_items(self, outputs: Sequence[Items]) -> int:
        written_count, capacity = 0, len(outputs[0])
        while self._output_queue and written_count < capacity:
            queued = self._output_queue.popleft()
            count = min(len(queued[0]), capacity - written_count)
            for output, items in zip(outputs, queued, strict=False):  # some are not connected
                output[written_count : written_count + count] = items[:count]
            if count < len(queued[0]):
                self._output_queue.appendleft([items[count:] for items in queued])
            written_count += count
        return written_count
