// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/wser/framer.h>

#include <atomic>
#include <vector>

namespace gr::wser {

class framer_impl : public framer
{
public:
    framer_impl(int frame_length, bool realtime);

    void set_centre_hz(double hz) override;
    uint64_t skipped() const override { return d_skipped_total; }

    bool start() override;
    void forecast(int noutput_items, gr_vector_int& ninput_items_required) override;
    int general_work(int noutput_items,
                     gr_vector_int& ninput_items,
                     gr_vector_const_void_star& input_items,
                     gr_vector_void_star& output_items) override;

private:
    struct output_state {
        int spare_frames;
        bool reader_done;
    };

    output_state inspect_output();
    void handle_freq(const pmt::pmt_t& message);
    void hold_tag(const tag_t& tag);
    void release_tags(uint64_t frame);
    void skip_frames(int count);

    const int d_frame_length;
    const bool d_realtime;

    std::vector<gr_complex> d_partial_frame;
    std::vector<tag_t> d_held_tags; // for the next frame emitted
    uint64_t d_skipped_since_emit = 0;
    std::atomic<uint64_t> d_skipped_total{ 0 };
    std::atomic<double> d_new_centre_hz; // NaN while no retune is waiting
};

} // namespace gr::wser
