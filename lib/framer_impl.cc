// SPDX-License-Identifier: GPL-3.0-or-later
#include "framer_impl.h"

#include <gnuradio/block_detail.h>
#include <gnuradio/buffer.h>
#include <gnuradio/io_signature.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>

namespace gr::wser {

namespace {

// Python blocks pay for each call, so the output buffer holds large batches.
constexpr int min_buffered_samples = 1 << 17;
constexpr int min_buffered_frames = 256;
// Fewer, longer calls win back what writing to so large a buffer costs in cache misses.
constexpr int samples_per_call = 1 << 14;

constexpr double no_retune = std::numeric_limits<double>::quiet_NaN();

const pmt::pmt_t freq_key = pmt::intern("freq");
const pmt::pmt_t rx_freq_key = pmt::intern("rx_freq");
const pmt::pmt_t rx_rate_key = pmt::intern("rx_rate");
const pmt::pmt_t rx_time_key = pmt::intern("rx_time");
const pmt::pmt_t skipped_key = pmt::intern("skipped");

bool starts_frame(const tag_t& tag)
{
    return tag.key == rx_freq_key || tag.key == rx_rate_key || tag.key == rx_time_key;
}

template <typename Predicate>
void erase_tags(std::vector<tag_t>& tags, Predicate unwanted)
{
    tags.erase(std::remove_if(tags.begin(), tags.end(), unwanted), tags.end());
}

//! Hz from a number, a ("freq" . Hz) pair or a radio's command dict; NaN from all else.
double frequency_in(const pmt::pmt_t& message)
{
    try {
        if (!pmt::is_pair(message))
            return pmt::to_double(message);
        if (pmt::car(message) == freq_key)
            return pmt::to_double(pmt::cdr(message));
        return pmt::to_double(pmt::dict_ref(message, freq_key, pmt::PMT_NIL));
    } catch (const pmt::wrong_type&) {
        return no_retune;
    }
}

} // namespace

framer::sptr framer::make(int frame_length, bool realtime, std::optional<double> centre_hz)
{
    if (frame_length < 1 || frame_length > max_frame_length)
        throw std::invalid_argument("frame_length must be from 1 to " +
                                    std::to_string(max_frame_length) + ", not " +
                                    std::to_string(frame_length));
    auto block = gnuradio::make_block_sptr<framer_impl>(frame_length, realtime);
    if (centre_hz)
        block->set_centre_hz(*centre_hz);
    return block;
}

framer_impl::framer_impl(int frame_length, bool realtime)
    : gr::block("framer",
                io_signature::make(1, 1, sizeof(gr_complex)),
                io_signature::make(1, 1, sizeof(gr_complex) * frame_length)),
      d_frame_length(frame_length),
      d_realtime(realtime),
      d_new_centre_hz(no_retune)
{
    d_partial_frame.reserve(frame_length);
    set_relative_rate(1, frame_length);
    set_tag_propagation_policy(TPP_DONT);
    // This only sizes the input buffer: start() undoes it, so that no tail is held back.
    set_output_multiple(std::max(1, samples_per_call / frame_length));
    set_min_output_buffer(0, std::max(min_buffered_frames, min_buffered_samples / frame_length));
    message_port_register_in(freq_key);
    set_msg_handler(freq_key, [this](const pmt::pmt_t& message) { handle_freq(message); });
}

void framer_impl::set_centre_hz(double hz)
{
    if (!std::isfinite(hz))
        throw std::invalid_argument("centre_hz must be finite, not " + std::to_string(hz));
    d_new_centre_hz = hz;
}

void framer_impl::handle_freq(const pmt::pmt_t& message)
{
    const double hz = frequency_in(message);
    if (std::isfinite(hz))
        set_centre_hz(hz);
    else
        d_logger->warn("ignored a freq message with no frequency in it: send Hz as a number, "
                       "a (freq . Hz) pair or a dict with the key freq");
}

bool framer_impl::start()
{
    set_output_multiple(1);
    // A new run must not inherit the last one's tail; unlock() continues the same stream.
    if (nitems_read(0) == 0) {
        d_partial_frame.clear();
        d_held_tags.clear();
        d_skipped_since_emit = 0;
    }
    return block::start();
}

void framer_impl::forecast(int, gr_vector_int& ninput_items_required)
{
    ninput_items_required[0] = 1; // any sample can join the partial frame
}

// The scheduler stops calling a block whose output is full, so in real time one slot
// always stays empty.
framer_impl::output_state framer_impl::inspect_output()
{
    const auto buffer = detail()->output(0);
    gr::thread::scoped_lock guard(*buffer->mutex());
    return { buffer->space_available() - 1, buffer->done() };
}

void framer_impl::hold_tag(const tag_t& tag)
{
    if (starts_frame(tag)) {
        d_partial_frame.clear();
        erase_tags(d_held_tags, [&](const tag_t& held) { return held.key == tag.key; });
    }
    d_held_tags.push_back(tag);
}

void framer_impl::release_tags(uint64_t frame)
{
    for (const auto& tag : d_held_tags)
        add_item_tag(0, frame, tag.key, tag.value, tag.srcid);
    d_held_tags.clear();
    if (d_skipped_since_emit > 0)
        add_item_tag(0, frame, skipped_key, pmt::from_long(d_skipped_since_emit), alias_pmt());
    d_skipped_since_emit = 0;
}

void framer_impl::skip_frames(int count)
{
    erase_tags(d_held_tags, [](const tag_t& held) { return !starts_frame(held); });
    d_skipped_since_emit += count;
    d_skipped_total += count;
}

int framer_impl::general_work(int noutput_items,
                              gr_vector_int& ninput_items,
                              gr_vector_const_void_star& input_items,
                              gr_vector_void_star& output_items)
{
    const auto* in = static_cast<const gr_complex*>(input_items[0]);
    auto* out = static_cast<gr_complex*>(output_items[0]);

    int room = noutput_items;
    bool skipping = false;
    if (d_realtime) {
        const auto output = inspect_output();
        skipping = output.spare_frames <= 0;
        // The scheduler notices a finished reader only when the output is full.
        if (skipping && output.reader_done)
            return WORK_DONE;
        room = skipping ? std::numeric_limits<int>::max() : std::min(room, output.spare_frames);
    }

    if (const double hz = d_new_centre_hz.exchange(no_retune); !std::isnan(hz)) {
        tag_t retune;
        retune.key = rx_freq_key;
        retune.value = pmt::from_double(hz);
        retune.srcid = alias_pmt();
        hold_tag(retune);
    }

    int produced = 0;
    const auto deliver = [&](const gr_complex* frames, int count) {
        if (skipping)
            return skip_frames(count);
        release_tags(nitems_written(0) + produced);
        std::copy_n(frames, count * d_frame_length, out + produced * d_frame_length);
        produced += count;
    };

    const uint64_t first_sample = nitems_read(0);
    std::vector<tag_t> tags;
    get_tags_in_range(tags, 0, first_sample, first_sample + ninput_items[0]);
    auto next_tag = tags.cbegin();

    int consumed = 0;
    while (consumed < ninput_items[0] && produced < room) {
        while (next_tag != tags.cend() && next_tag->offset == first_sample + consumed)
            hold_tag(*next_tag++);
        const int run_end =
            next_tag == tags.cend() ? ninput_items[0] : int(next_tag->offset - first_sample);
        const int run_length = run_end - consumed;

        if (d_partial_frame.empty() && run_length >= d_frame_length) {
            const int count = std::min(run_length / d_frame_length, room - produced);
            deliver(in + consumed, count);
            consumed += count * d_frame_length;
            continue;
        }
        const int missing = d_frame_length - int(d_partial_frame.size());
        const int taken = std::min(missing, run_length);
        d_partial_frame.insert(d_partial_frame.end(), in + consumed, in + consumed + taken);
        consumed += taken;
        if (taken == missing) {
            deliver(d_partial_frame.data(), 1);
            d_partial_frame.clear();
        }
    }
    consume_each(consumed);
    return produced;
}

} // namespace gr::wser
