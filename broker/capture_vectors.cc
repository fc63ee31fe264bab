// Lists, vectors and messages. A vector is staged as one buffer, so how it was cut up is not
// compared, unless `stage_segments` cuts it up again.
#include <algorithm>
#include <cstring>

#include "broker/capturer.h"

namespace tandem::broker {
namespace {

constexpr size_t kMaxSegments = 1024;  // UIO_MAXIOV
constexpr size_t kMaxControlBytes = 1U << 20U;

}  // namespace

[[gnu::cold]] std::byte* Capturer::list(const Arg& arg, uint64_t address) {
  struct Header {
    int32_t count;
    uint64_t elements;
  };
  auto* header = scratch_.take_array<Header>(1);
  if (header == nullptr) return nullptr;
  const size_t got = memory_.read(address, header, sizeof *header);
  const bool is_input = arg.kind == Kind::InList;
  if (got != sizeof *header) {
    if (!is_input || got < sizeof(int)) return scratch_.hole();
    // setsockopt reads an int, and checks the length before it reads the rest.
    header->count = 0;
    return add_input(reinterpret_cast<std::byte*>(header), sizeof(int), true, Part::Bytes).data();
  }
  if (is_input) header->count = static_cast<uint16_t>(header->count);
  if (!is_input) add_output(&header->count, sizeof header->count, address);
  // Without elements the kernel ignores the count.
  if (header->elements == 0) return reinterpret_cast<std::byte*>(header);

  const uint64_t size = uint64_t{arg.unit} * std::max(header->count, 0);
  add_capacity(size);
  if (is_input) {
    header->elements = address_of(copy_in(header->elements, size, Part::Bytes).data());
  } else {
    Output& output = make_room(header->elements, size, true);
    output.length = reinterpret_cast<uint32_t*>(&header->count);
    header->elements = address_of(output.data);
  }
  return reinterpret_cast<std::byte*>(header);
}

void stage_segments(Capture& capture) {
  if (capture.segments.size() < 2) return;
  auto* const data = static_cast<std::byte*>(capture.merged->iov_base);
  // A segment must not begin beyond the unmapped page, where other memory may lie.
  const uint64_t present =
      capture.outputs.size() != 0 ? capture.outputs[0].capacity : capture.inputs[0].size;
  iovec* staged = capture.merged + 1 + capture.segments.size();
  capture.staged[1] = address_of(staged);
  capture.staged[2] = capture.segments.size();
  uint64_t offset = 0;
  for (const iovec& segment : capture.segments) {
    *staged++ = {data + std::min(offset, present), segment.iov_len};
    offset += segment.iov_len;
  }
}

std::byte* Capturer::vector(const Arg& arg, uint64_t address) {
  const size_t segments = count(arg);
  const Vector staged = gather(address, segments, arg.kind == Kind::InVector, segments);
  if (staged.is_merged) capture_.segments = {staged.segments + 1, segments};
  capture_.staged[arg.count_arg] = staged.count;
  return reinterpret_cast<std::byte*>(staged.segments);
}

// The merged segment is followed by a copy of the program's, and then by the spare ones.
Capturer::Vector Capturer::gather(uint64_t address, size_t count, bool is_input,
                                  size_t spare_segments) {
  const Vector unreadable{reinterpret_cast<iovec*>(scratch_.hole()), count};
  if (count > kMaxSegments) return unreadable;
  auto* staged = scratch_.take_array<iovec>(1 + count + spare_segments);
  if (staged == nullptr) return unreadable;
  const std::span<iovec> segments(staged + 1, count);
  // The kernel may refuse a bad length before it comes to the unmapped part, and follows no
  // pointer.
  if (const size_t got = memory_.read(address, segments.data(), segments.size_bytes());
      got != segments.size_bytes()) {
    return {reinterpret_cast<iovec*>(against_hole(std::as_bytes(segments).data(), got).data()),
            count};
  }

  uint64_t total = 0;
  for (iovec& segment : segments) {
    if (static_cast<ssize_t>(segment.iov_len) < 0) return {&segment, 1};  // EINVAL, unread.
    segment.iov_len = std::min(segment.iov_len, kMaxTransfer - total);
    total += segment.iov_len;
  }
  std::byte* data = scratch_.take(total);
  if (data == nullptr) return unreadable;

  uint64_t size = 0;
  for (const iovec& segment : segments) {
    const uint64_t base = address_of(segment.iov_base);
    const size_t got = is_input ? read_input(base, data + size, segment.iov_len)
                                : memory_.writable(base, segment.iov_len);
    size += got;
    if (got < segment.iov_len) break;
  }
  Bytes bytes{data, size};
  if (is_input) {
    bytes = add_input(data, size, size < total, Part::Bytes);
  } else {
    if (size < total) bytes = against_hole(nullptr, size);
    if (!kernel_fills_all_it_counts()) std::memset(bytes.data(), 0, bytes.size());
    add_capacity(total);
    Output& output = add_output(bytes.data(), bytes.size(), 0);
    output.scatter = segments.data();
    output.fill = Fill::ByResult;
  }
  *staged = {bytes.data(), total};
  capture_.merged = staged;
  return {staged, std::min<size_t>(count, 1), true};
}

std::byte* Capturer::messages(const Arg& arg, uint64_t address) {
  const bool is_batch = arg.count_arg != kNoArg;
  const size_t stride = is_batch ? sizeof(mmsghdr) : sizeof(msghdr);
  const size_t wanted = std::min<size_t>(static_cast<uint32_t>(count(arg)), kMaxMessages);
  auto* batch = scratch_.take_array<mmsghdr>(wanted);
  if (batch == nullptr) return nullptr;
  const size_t present = memory_.read(address, batch, wanted * stride);
  // The kernel reads only the header of an entry, and writes its length afterwards.
  const size_t messages = (present + stride - sizeof(msghdr)) / stride;
  if (messages == 0 && wanted != 0) return scratch_.hole();
  if (is_batch) capture_.staged[arg.count_arg] = messages;

  for (size_t index = 0; index < messages && scratch_.needed() == 0; ++index) {
    mmsghdr& entry = batch[index];
    msghdr& message = entry.msg_hdr;
    const uint64_t entry_address = address + index * stride;
    if (is_batch) {
      least_result_ = index + 1;
      const uint64_t length = entry_address + offsetof(mmsghdr, msg_len);
      const bool is_whole = length + sizeof entry.msg_len <= address + present;
      add_output(&entry.msg_len, sizeof entry.msg_len, is_whole ? length : 0);
    }
    const size_t first_output = capture_.outputs.size();
    const Vector data =
        gather(address_of(message.msg_iov), message.msg_iovlen, arg.kind == Kind::InMessage);
    if (is_batch && capture_.outputs.size() > first_output) {
      capture_.outputs[first_output].fill = Fill::Whole;
      capture_.outputs[first_output].length = &entry.msg_len;
    }
    message.msg_iov = data.segments;
    message.msg_iovlen = data.count;
    message.msg_flags = 0;
    if (message.msg_name == nullptr) message.msg_namelen = 0;
    if (static_cast<int32_t>(message.msg_namelen) >
        static_cast<int32_t>(sizeof(sockaddr_storage))) {
      message.msg_namelen = sizeof(sockaddr_storage);
    }
    if (arg.kind == Kind::InMessage) {
      in_message(message);
    } else {
      out_message(message, entry_address);
    }
  }
  least_result_ = 0;
  return reinterpret_cast<std::byte*>(batch);
}

// A length that is out of range stays, so the kernel refuses the call before it follows a pointer.
void Capturer::in_message(msghdr& message) {
  const auto stage = [this](void*& pointer, size_t size, size_t limit, Part part) {
    const bool is_read = size != 0 && size <= limit;
    const Bytes copy = is_read ? copy_in(address_of(pointer), size, part) : Bytes{};
    pointer = is_read ? copy.data() : size == 0 ? nullptr : scratch_.hole();
    return copy;
  };
  canonicalise_sockaddr(
      stage(message.msg_name, message.msg_namelen, sizeof(sockaddr_storage), Part::Name));
  canonicalise_control(
      stage(message.msg_control, message.msg_controllen, kMaxControlBytes, Part::Control));
}

// Each length comes before what it measures, since outputs are fetched in order.
void Capturer::out_message(msghdr& message, uint64_t address) {
  const auto stage = [this](void*& pointer, size_t size, const void* length) {
    Output& output = make_room(address_of(pointer), size, true);
    output.length = static_cast<const uint32_t*>(length);
    pointer = output.data;
  };
  if (message.msg_control == nullptr) message.msg_controllen = 0;
  message.msg_controllen = std::min(message.msg_controllen, kMaxControlBytes);
  add_capacity(message.msg_controllen << 32U | message.msg_namelen);

  static_assert(offsetof(msghdr, msg_flags) == offsetof(msghdr, msg_controllen) + sizeof(size_t));
  add_output(&message.msg_controllen, sizeof(size_t) + sizeof message.msg_flags,
             address + offsetof(msghdr, msg_controllen));
  if (message.msg_control != nullptr) {
    stage(message.msg_control, message.msg_controllen, &message.msg_controllen);
  }
  if (message.msg_name != nullptr) {
    add_output(&message.msg_namelen, sizeof message.msg_namelen,
               address + offsetof(msghdr, msg_namelen));
    stage(message.msg_name, std::max(static_cast<int32_t>(message.msg_namelen), 0),
          &message.msg_namelen);
  }
}

}  // namespace tandem::broker
