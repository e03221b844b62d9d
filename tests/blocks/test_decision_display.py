import subprocess
import sys

import pytest
from gnuradio import gr, wser
from gnuradio.wser.block import Block
from PyQt5 import QtCore
from support.flowgraphs import keep_running
from support.waiting import wait_until


def create_decision(label, probabilities, **fields):
    return {"label": label, "confidence": 0.75, "probabilities": probabilities, **fields}


@pytest.fixture
def running_display(application):
    """Yield a running display's widget, and a function that sends to it."""
    top, sender, display = gr.top_block(), Block("sender"), wser.decision_display()
    send = sender.add_publisher("out")
    top.msg_connect(sender, "out", display, "decisions")
    with keep_running(top):
        yield display.widget(), send


def wait_for_label(application, widget, text):
    wait_until(lambda: application.processEvents() or widget.label.text() == text)


def get_bars(widget):
    return [(label.text(), bar.value()) for label, bar in widget.bars]


def test_the_newest_decision_is_shown_with_its_own_classes(application, running_display):
    widget, send = running_display
    send(create_decision("A", {"A": 0.5, "B": 0.25, "C": 0.25}))
    wait_for_label(application, widget, "A")
    for _ in range(300):
        send(create_decision("A", {"A": 1.0, "B": 0.0}))
    send(create_decision("Z", {"Z": 0.75, "A": 0.25}, skipped=9))
    wait_for_label(application, widget, "Z")
    assert get_bars(widget) == [("Z", 75), ("A", 25)]
    assert widget.detail.text() == "confidence 75%, 9 frames skipped"


def test_names_are_plain_text(application, running_display):
    widget, send = running_display
    send(create_decision("<b>A</b>", {"<b>A</b>": 1.0}))
    wait_for_label(application, widget, "<b>A</b>")
    formats = {label.textFormat() for label in (widget.label, widget.detail, widget.bars[0][0])}
    assert formats == {QtCore.Qt.PlainText}


def test_of_many_classes_the_likeliest_get_bars(application, running_display):
    widget, send = running_display
    send(create_decision("c99", {f"c{index}": index / 4950 for index in range(100)}))
    wait_for_label(application, widget, "c99")
    assert [name for name, _ in get_bars(widget)] == [f"c{index}" for index in range(76, 100)]


@pytest.mark.parametrize(
    "message",
    [
        "text",
        {"label": "A"},
        create_decision("A", {"A": "high"}),
        create_decision("A", {"A": 1e300}),
    ],
)
def test_a_bad_message_is_logged_and_dropped(application, running_display, message, capfd):
    widget, send = running_display
    send(message)
    wait_until(lambda: application.processEvents() or "ignored" in "".join(capfd.readouterr()))
    assert widget.bars == []
    send(create_decision("B", {"B": 1.0}))
    wait_for_label(application, widget, "B")


def test_qt_is_imported_only_for_a_display_which_needs_an_application():
    script = "import sys; from gnuradio import wser; print('PyQt5' in sys.modules)"
    command = [sys.executable, "-c", f"{script}; wser.decision_display()"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.stdout.strip() == "False"
    assert "needs a QApplication" in result.stderr
