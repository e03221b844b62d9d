// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>

#include <cstdint>
#include <memory>
#include <optional>

namespace gr::wser {

/*!
 * \brief Cuts a complex stream into vectors, none of which spans a retune or an overflow.
 *
 * An rx_freq, rx_rate or rx_time tag starts a new frame. The partial frame before it is
 * dropped and its tags move to the next frame. Every other tag lands on the frame that
 * holds its sample. A frame carries only the newest tag of each of those three keys.
 */
class framer : virtual public gr::block
{
public:
    using sptr = std::shared_ptr<framer>;

    static constexpr int max_frame_length = 65536;

    /*!
     * \param frame_length Samples in a frame, from 1 to max_frame_length.
     * \param realtime When the output is full, drop whole frames instead of stalling the
     *        source. The next frame gets a `skipped` tag with their number.
     * \param centre_hz The radio's frequency at the start, if the radio does not tag it.
     */
    static sptr make(int frame_length = 128,
                     bool realtime = false,
                     std::optional<double> centre_hz = std::nullopt);

    //! Start a new frame and tag it with rx_freq. The `freq` message port does the same.
    virtual void set_centre_hz(double hz) = 0;

    //! Frames dropped so far because the output was full.
    virtual uint64_t skipped() const = 0;
};

} // namespace gr::wser
