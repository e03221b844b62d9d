// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/block_detail.h>
#include <gnuradio/buffer.h>
#include <gnuradio/buffer_reader.h>
#include <gnuradio/wser/framer.h>

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;
using gr::wser::framer;

// What Python blocks need of the scheduler, and GNU Radio's own bindings leave out.
namespace {

std::optional<int> items_before_end(const gr::block& block)
{
    const auto input = block.detail()->input(0);
    gr::thread::scoped_lock guard(*input->mutex());
    return input->done() ? std::optional(input->items_available()) : std::nullopt;
}

bool in_flowgraph(const gr::block& block) { return block.weak_from_this().use_count() > 1; }

std::vector<std::pair<std::string, double>> list_upstream_blocks(const gr::block& block)
{
    std::vector<std::pair<std::string, double>> blocks;
    for (auto detail = block.detail(); detail && detail->ninputs() > 0;) {
        const auto writer = detail->input(0)->buffer()->link();
        blocks.emplace_back(writer->name(), writer->relative_rate());
        detail = writer->detail();
    }
    return blocks;
}

} // namespace

PYBIND11_MODULE(wser_python, module)
{
    py::module::import("gnuradio.gr"); // registers the base classes

    py::class_<framer, gr::block, gr::basic_block, framer::sptr>(
        module,
        "framer",
        "Cut a complex stream into vectors, none of which spans a retune or an overflow.")
        .def(py::init(&framer::make),
             py::arg("frame_length") = 128,
             py::arg("realtime") = false,
             py::arg("centre_hz") = py::none())
        .def("set_centre_hz",
             &framer::set_centre_hz,
             py::arg("hz"),
             "Start a new frame and tag it with rx_freq.")
        .def("skipped", &framer::skipped, "Frames dropped so far because the output was full.");

    module.def("items_before_end",
               &items_before_end,
               "The unread items of a running block's first input, or None if more may come.");
    module.def("list_upstream_blocks",
               &list_upstream_blocks,
               "(name, relative_rate) of each block along the first inputs, nearest first.");
    module.def("in_flowgraph", &in_flowgraph, "Whether anything but Python holds the block.");
}
