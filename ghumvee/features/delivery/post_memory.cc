#include "ghumvee/features/delivery/post_memory.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <cstddef>
#include <ranges>

#include "ghumvee/core/space/shared_file.h"

namespace tandem::delivery {
namespace {

using broker::Post;
using broker::Span;
using space::Twin;

void wake_all(void* word) { syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX); }

// The leader comes last, since its other threads may use the post at once.
void tell_of_channels(tasks::Task& task, uint32_t channels) {
  for (Twin* twin : std::views::reverse(task.crew)) {
    twin->tracee.memory().store(
        task.process.space->hidden.base(*twin) + offsetof(broker::ProcessState, post_channels),
        channels);
  }
}

}  // namespace

std::unique_ptr<PostMemory> PostMemory::open(const tasks::World& world, tasks::Task& task) {
  const auto replicas = static_cast<uint32_t>(world.replicas.size());
  const uint32_t channels = world.options.threads.are_parallel ? broker::kMaxChannels : 1;
  const uint64_t bytes = Post::bytes_for(replicas, channels);
  space::HiddenRegion& hidden = task.process.space->hidden;
  const auto file = space::SharedFile::create(task.crew, hidden, "tandem-post", bytes);
  if (!file) return nullptr;
  auto memory = std::make_unique<PostMemory>(file->own.get(), replicas, channels);

  // Each replica maps all of it, because a courier has only what it inherits from the leader.
  const auto allow = [&](int protection, const std::function<Span(const Twin&)>& part) {
    space::call_in_all(task.crew, SYS_mprotect, "map the post", [&](Twin& twin) {
      return broker::Arguments{hidden.base(twin) + broker::hidden::kPost + part(twin).start,
                               part(twin).size, static_cast<uint64_t>(protection)};
    });
  };
  hidden.map_shut(task.crew, *file, {broker::hidden::kPost, bytes});
  allow(PROT_READ | PROT_WRITE, [](const Twin&) { return Post::kBells; });
  allow(PROT_READ, [](const Twin&) { return Post::kLedger; });
  allow(PROT_READ | PROT_WRITE, [&](const Twin& twin) {
    const uint64_t start = Post::outboxes_of(0, channels).start;
    return world.options.has(config::Guard::Outboxes)
               ? Post::outboxes_of(twin.replica.index, channels)
               : Span{start, bytes - start};
  });
  file->seal();
  file->close_in(task.crew);

  // Until the seal, another thread of a hostile leader could have had the file written to.
  for (uint32_t channel = 0; channel < channels; ++channel) {
    memory->ledger().channels.at(channel).delivered = 0;
    for (uint32_t replica = 0; replica < replicas; ++replica) {
      const broker::Outbox outbox = memory->post().outbox(replica, channel);
      outbox.head = outbox.known_delivered = 0;
    }
  }
  memory->ledger().is_open = false;
  memory->ledger().voters = 0;
  tell_of_channels(task, channels);
  return memory;
}

void PostMemory::disown(tasks::Task& child) { tell_of_channels(child, 0); }

PostMemory::PostMemory(int fd, uint32_t replicas, uint32_t channels)
    : mapping_(Post::bytes_for(replicas, channels), fd), post_(mapping_.bytes().data(), channels) {}

void PostMemory::set_voters(uint32_t replicas) const {
  if (ledger().voters.exchange(replicas) != replicas) wake_courier();
}

uint32_t PostMemory::senders(uint32_t channel) const {
  const uint64_t delivered = post_.delivered(channel);
  uint32_t senders = 0;
  for (const uint32_t replica : broker::Bits{ledger().voters}) {
    if (post_.outbox(replica, channel).head > delivered) senders |= 1U << replica;
  }
  return senders;
}

bool PostMemory::has_agreed_parcels() const {
  for (uint32_t channel = 0; channel < post_.channels(); ++channel) {
    if (senders(channel) == ledger().voters) return true;
  }
  return false;
}

bool PostMemory::has_any_parcels() const {
  for (uint32_t channel = 0; channel < post_.channels(); ++channel) {
    if (senders(channel) != 0) return true;
  }
  return false;
}

void PostMemory::copy_parcel(uint32_t from, uint32_t to, uint32_t channel, uint64_t stride) const {
  const broker::Outbox box = post_.outbox(to, channel);
  const uint64_t head = box.head;
  std::copy_n(post_.outbox(from, channel).at(head), std::min(stride, broker::kMostParcelBytes),
              box.at(head));
  box.head = head + stride;
}

void PostMemory::wake_courier() const {
  post_.bells().courier = broker::Rest::Working;
  wake_all(&post_.bells().courier);
}

void PostMemory::wake_leaders() const {
  for (uint32_t channel = 0; channel < post_.channels(); ++channel) {
    std::atomic<uint32_t>& progress = ledger().channels.at(channel).progress;
    ++progress;
    wake_all(&progress);
  }
}

std::optional<uint32_t> channel_of(const tasks::Task& task, const broker::Post& post) {
  const uint32_t channel = task.own_stream ? task.id : 0;
  return channel < post.channels() ? std::optional(channel) : std::nullopt;
}

}  // namespace tandem::delivery
