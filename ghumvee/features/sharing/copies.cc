#include "ghumvee/features/sharing/copies.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>

#include "broker/bits.h"
#include "broker/codec.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/memory_file.h"
#include "ghumvee/platform/base/raised_limit.h"

namespace tandem::sharing {
namespace {

using broker::Bits;
using Bytes = std::vector<std::byte>;

constexpr uint64_t kChunkBytes = 64 << 10;
// An address differs in only some of its bytes, and the rest would tell much of it.
constexpr uint64_t kWordBytes = sizeof(uint64_t);
constexpr const char* kPurpose = "copy shared memory for a replica";

uint64_t size_of(int file) {
  struct stat status {};
  return fstat(file, &status) == 0 ? status.st_size : 0;
}

void read_at(int file, uint64_t offset, uint64_t size, Bytes& bytes) {
  bytes.assign(size, std::byte{0});
  std::ignore = pread(file, bytes.data(), size, static_cast<off_t>(offset));
}

bool write_at(int file, uint64_t offset, const Bytes& bytes) {
  return pwrite(file, bytes.data(), bytes.size(), static_cast<off_t>(offset)) == std::ssize(bytes);
}

Span whole_words(Span part) {
  const uint64_t start = broker::align_down(part.start, kWordBytes);
  return {start, broker::align_up(part.end(), kWordBytes) - start};
}

uint64_t word_at(const Bytes& bytes, size_t offset) {
  return broker::read_as<uint64_t>({reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                                   offset);
}

std::vector<size_t> differing_words(const Bytes& first, const Bytes& second) {
  std::vector<size_t> offsets;
  if (std::memcmp(first.data(), second.data(), first.size()) == 0) return offsets;
  for (size_t at = 0; at < first.size(); at += kWordBytes) {
    if (word_at(first, at) != word_at(second, at)) offsets.push_back(at);
  }
  return offsets;
}

}  // namespace

Copies::Copies(UniqueFd file, uint32_t replicas) : file_(std::move(file)), replicas_(replicas) {
  make_copies(0);
  take_from_file(kWhole);
}

Copies::Copies(uint64_t zeros, uint32_t replicas) : replicas_(replicas) { make_copies(zeros); }

void Copies::make_copies(uint64_t size) {
  for (const uint32_t replica : Bits{replicas_}) {
    copies_.at(replica) = UniqueFd(checked(memfd_create("tandem-copy", MFD_CLOEXEC), kPurpose));
    resize_memory_file(file_for(replica), size, kPurpose);
  }
}

uint64_t Copies::next_data(uint64_t offset, uint32_t replicas) const {
  // A failure gives the largest number, which stands for a hole to the end.
  const auto in = [offset](int file) -> uint64_t {
    return lseek(file, static_cast<off_t>(offset), SEEK_DATA);
  };
  uint64_t next = in(file());
  for (const uint32_t replica : Bits{replicas}) next = std::min(next, in(file_for(replica)));
  return next;
}

void Copies::for_each_chunk(Span part, uint32_t replicas,
                            const std::function<bool(Chunk&)>& visit) const {
  // What a program writes through a mapping is free of that limit.
  const RaisedLimit any_offset(RLIMIT_FSIZE);
  const uint64_t end = std::min(part.end(), size_of(file()));
  Chunk chunk;
  for (chunk.offset = next_data(part.start, replicas); chunk.offset < end;
       chunk.offset = next_data(chunk.offset + kChunkBytes, replicas)) {
    const uint64_t size = std::min(kChunkBytes, end - chunk.offset);
    read_at(file(), chunk.offset, size, chunk.in_file);
    for (const uint32_t replica : Bits{replicas})
      read_at(file_for(replica), chunk.offset, size, chunk.in_copy.at(replica));
    if (!visit(chunk)) return;
  }
}

void Copies::take_from_file(Span part) const {
  const uint64_t size = size_of(file());
  for (const uint32_t replica : Bits{replicas_})
    resize_memory_file(file_for(replica), size, kPurpose);
  for_each_chunk(part, replicas_, [this](const Chunk& chunk) {
    for (const uint32_t replica : Bits{replicas_}) {
      if (chunk.in_copy.at(replica) != chunk.in_file &&
          !write_at(file_for(replica), chunk.offset, chunk.in_file))
        throw_errno(kPurpose);
    }
    return true;
  });
}

bool Copies::publish(Span part, uint32_t replicas) const {
  bool is_whole = true;
  for_each_chunk(whole_words(part), replicas, [&](const Chunk& chunk) {
    const Bytes& first = chunk.in_copy.at(std::countr_zero(replicas));
    Bytes agreed = first;
    for (const uint32_t replica : Bits{replicas}) {
      for (const size_t at : differing_words(first, chunk.in_copy.at(replica))) {
        std::copy_n(&chunk.in_file[at], std::min(kWordBytes, first.size() - at), &agreed[at]);
        is_whole = false;
      }
    }
    if (agreed != chunk.in_file && !write_at(file(), chunk.offset, agreed)) is_whole = false;
    return true;
  });
  return is_whole;
}

std::optional<Copies::Difference> Copies::compare(Span part, uint32_t replicas,
                                                  const Excuse& excuses) const {
  std::optional<Difference> difference;
  for_each_chunk(whole_words(part), replicas, [&](const Chunk& chunk) {
    for (const uint32_t replica : Bits{replicas}) {
      const Bytes& own = chunk.in_copy.at(replica);
      for (const size_t at : differing_words(chunk.in_file, own)) {
        if (excuses(replica, word_at(chunk.in_file, at), word_at(own, at))) continue;
        difference = {replica, chunk.offset + at};
        return false;
      }
    }
    return true;
  });
  return difference;
}

}  // namespace tandem::sharing
