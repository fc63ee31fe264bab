#include "ipmon/stream/outbox_writer.h"

#include "ipmon/stream/stream_writer.h"

namespace tandem::ipmon {

using broker::Rest;

void OutboxWriter::ring(Rest at_least) const {
  std::atomic<Rest>& bell = post_.bells().courier;
  if (bell.load() >= at_least && bell.exchange(Rest::Working) != Rest::Working)
    context_.wake(reinterpret_cast<std::atomic<uint32_t>&>(bell));
}

void OutboxWriter::tell_courier(bool is_urgent) const {
  const uint64_t awaited = post_.bells().channels[channel_].awaited.load();
  ring(is_urgent || (awaited != 0 && awaited <= head()) ? Rest::Napping : Rest::Asleep);
}

void OutboxWriter::urge_courier() const {
  if (exists() && delivered() < head()) ring(Rest::Napping);
}

void OutboxWriter::await(uint64_t position) const {
  const auto is_delivered = [&] { return delivered() >= position; };
  if (is_delivered()) return;
  std::atomic<uint64_t>& awaited = post_.bells().channels[channel_].awaited;
  awaited.store(position);
  // A follower that has yet to send a parcel sees `awaited`, and rings by itself. Still, the
  // courier had better wake up meanwhile, unless other processes of the domain need the cores.
  StreamWriter stream(context_);
  stream.urge_followers();
  if (!context_.domain.has_several_processes ||
      stream.have_followers_reached(context_.domain.last_parcel_at))
    ring(Rest::Napping);
  if (!context_.spin_until(is_delivered)) sleep_until(position);
  awaited.store(0, std::memory_order_relaxed);
}

void OutboxWriter::sleep_until(uint64_t position) const {
  std::atomic<bool>& is_asleep = post_.bells().channels[channel_].is_leader_asleep;
  std::atomic<uint32_t>& progress = post_.ledger().channels[channel_].progress;
  for (;;) {
    const uint32_t before = progress.load();
    is_asleep.store(true);
    const bool is_open = ledger().is_open.load();
    if (delivered() >= position) break;
    if (is_open) {
      context_.wait(progress, before);
    } else {
      context_.request(broker::Request::Courier, 0);
    }
  }
  is_asleep.store(false, std::memory_order_relaxed);
}

void stage_courier_outputs(broker::Capture& call, int64_t result) {
  if (call.row->carried == broker::Carried::SendFile && call.outputs.size() != 0 && result > 0)
    *reinterpret_cast<int64_t*>(call.outputs[0].data) += result;
}

}  // namespace tandem::ipmon
