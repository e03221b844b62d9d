"""Blocks and examples, built through GRC's own compiler."""

import inspect
import runpy
import subprocess
from pathlib import Path

import pytest
from gnuradio import gr, wser
from gnuradio.grc.core.platform import Platform

from support.waiting import wait_until

REPOSITORY = Path(__file__).parents[2]
EXAMPLES = sorted(REPOSITORY.glob("examples/*.grc"))


@pytest.fixture(scope="module")
def create_grc_block():
    """Return a function that puts a block, with the given settings, in a new flowgraph."""
    # Later 3.10 releases require the prefix, and earlier ones refuse it.
    takes_prefix = "install_prefix" in inspect.signature(Platform.Config).parameters
    prefix = {"install_prefix": gr.prefix()} if takes_prefix else {}
    platform = Platform(version=gr.version(), prefs=gr.prefs(), **prefix)
    platform.build_library()

    def create(name, **settings):
        flowgraph = platform.make_flow_graph()
        flowgraph.import_data(platform.parse_flow_graph(platform.config.default_flow_graph))
        block = flowgraph.new_block(f"wser_{name}")
        for key, value in {"id": "block", **settings}.items():
            block.params[key].set_value(value)
        flowgraph.rewrite()
        flowgraph.validate()
        return block

    return create


def instantiate_block(grc_block):
    return eval(grc_block.templates.render("make"), {"wser": wser, "samp_rate": 32_000})


def run_callbacks(block, grc_block):
    for callback in grc_block.templates.render("callbacks"):
        eval(f"block.{callback}", {"block": block})


def list_errors(grc_block):
    ports = (*grc_block.sinks, *grc_block.sources)
    return [text for element, text in grc_block.iter_error_messages() if element not in ports]


@pytest.fixture(scope="module")
def build_example(application, tmp_path_factory):
    """Compile every example, and return a function that builds one as its main() does."""
    directory = tmp_path_factory.mktemp("examples")
    subprocess.run(["grcc", "-o", directory, *EXAMPLES], check=True)

    def build(name, **parameters):
        module = runpy.run_path(str(directory / f"{name}.py"))
        top = module[name](**parameters)
        module.get("snippets_main_after_init", id)(top)
        return top

    return build


def wait_for_label(application, top, *labels):
    label = top.display.widget().label
    wait_until(lambda: application.processEvents() or label.text() in labels)
