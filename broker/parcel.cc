#include "broker/parcel.h"

#include <sys/socket.h>

#include <cstring>

namespace tandem::broker {
namespace {

// Other flags, such as MSG_FASTOPEN, change how a call waits or what it does.
constexpr uint64_t kCarriedSendFlags =
    MSG_NOSIGNAL | MSG_DONTWAIT | MSG_MORE | MSG_EOR | MSG_CONFIRM;

class Wrapper {
 public:
  Wrapper(const Row& row, const Arguments& compared, FdKinds kinds)
      : row_(row), compared_(compared), kinds_(kinds) {
    label_.fd = static_cast<int32_t>(compared[0]);
  }

  bool add(const Input& input) {
    const Arg& arg = row_.args[input.arg];
    const bool is_name = input.part == Part::Name || arg.kind == Kind::InSockaddr;
    if (input.faulted) return false;
    if (is_name || input.part == Part::Control) {
      (is_name ? parcel_.name : parcel_.control) = input.data;
      (is_name ? label_.name_bytes : label_.control_bytes) = input.size;
      return input.size <= UINT16_MAX;
    }
    if (arg.kind == Kind::InOut) {
      if (input.size != sizeof offset_) return false;
      std::memcpy(&offset_, input.data, sizeof offset_);
      return offset_ >= 0;
    }
    parcel_.data = input.data;
    label_.data_bytes = input.size;
    return true;
  }

  std::optional<Parcel> finish(const RecordHeader& enter) {
    label_.task = enter.task;
    if (enter.route == Route::Deferred) label_.terms = Terms::Promised;
    if (enter.route == Route::Confirm && (enter.flags & kMayDiffer) != 0)
      label_.terms = Terms::Tentative;
    const bool is_sound = has_all_buffers() && describe() &&
                          label_.body_bytes() <= kMostCarriedBytes &&
                          (!label_.is_promised() || label_.can_be_promised());
    return is_sound ? std::optional(parcel_) : std::nullopt;
  }

 private:
  [[nodiscard]] int64_t word(size_t position) const {
    return static_cast<int64_t>(compared_[position]);
  }
  [[nodiscard]] bool is_on(FdKind kind) const { return kinds_ == bit_of(kind); }

  [[nodiscard]] bool has_all_buffers() const {
    for (size_t position = 0; position < kMaxArgs; ++position) {
      const Arg& arg = row_.args[position];
      if (arg.kind > Kind::Pid && compared_[position] == kBadPointer) return false;
      if (arg.kind == Kind::InList) return false;  // A parcel holds no pointer.
      if (arg.kind == Kind::In && compared_[arg.count_arg] != label_.data_bytes) return false;
      if (arg.kind == Kind::InSockaddr && compared_[position] != kNullPointer &&
          (compared_[arg.count_arg] != label_.name_bytes || label_.name_bytes == 0)) {
        return false;
      }
    }
    return true;
  }

  bool as(Action action, int64_t first = 0, int64_t second = 0, int64_t third = 0) {
    label_.action = action;
    label_.words = {first, second, third};
    return true;
  }

  // Each call has its own rules for no bytes at all.
  bool as_send(int64_t flags) {
    return label_.data_bytes != 0 && is_on(FdKind::Socket) && (flags & ~kCarriedSendFlags) == 0 &&
           as(Action::Send, flags);
  }

  bool as_write() {
    if (is_on(FdKind::Socket)) return as_send(0);
    if (label_.data_bytes == 0) return false;
    if (is_on(FdKind::Pipe) || is_on(FdKind::Event)) return as(Action::WriteStream);
    return (is_on(FdKind::File) || is_on(FdKind::Device)) && as(Action::WriteFile, kOwnOffset);
  }

  bool describe() {
    switch (row_.carried) {
      case Carried::No: return false;
      case Carried::Write: return as_write();
      case Carried::WriteAt:
        return label_.data_bytes != 0 && is_on(FdKind::File) && word(3) >= 0 &&
               as(Action::WriteFile, word(3));
      case Carried::SendTo: return as_send(word(3));
      case Carried::SendMessage: return as_send(word(2));
      case Carried::SendFile:
        return kinds_ == (bit_of(FdKind::Socket) | bit_of(FdKind::File)) &&
               as(Action::SendFile, word(1), offset_, word(3));
      case Carried::SetOption:
        return label_.data_bytes != 0 && as(Action::SetOption, word(1), word(2));
      case Carried::Shutdown: return as(Action::Shutdown, word(1));
      case Carried::Close: return as(Action::Close);
      case Carried::Socket: return as(Action::Socket, word(0), word(1), word(2));
      case Carried::Connect: return label_.name_bytes != 0 && as(Action::Connect);
    }
    return false;
  }

  const Row& row_;
  const Arguments& compared_;
  FdKinds kinds_;
  int64_t offset_ = kOwnOffset;
  Parcel parcel_;
  Label& label_ = parcel_.label;
};

}  // namespace

void Parcel::write_to(std::byte* to) const {
  const auto append = [&to](const void* from, size_t size) {
    if (size != 0) std::memcpy(to, from, size);
    to += size;
  };
  append(&label, sizeof label);
  if (label.action == Action::Abstain) return;
  append(data, label.data_bytes);
  append(name, label.name_bytes);
  append(control, label.control_bytes);
}

Parcel abstention(const RecordHeader& enter) {
  const auto bytes =
      static_cast<uint32_t>(static_cast<uint16_t>(enter.detail - 1) * kParcelAlignment);
  return {{.action = Action::Abstain,
           .terms = Terms::Tentative,
           .task = enter.task,
           .data_bytes = bytes}};
}

std::optional<Parcel> wrap(const Row& row, const Arguments& compared, std::span<const Input> inputs,
                           const RecordHeader& enter) {
  if (row.carried == Carried::No ||
      (enter.route != Route::Deferred && enter.route != Route::Confirm))
    return std::nullopt;
  Wrapper wrapper(row, compared, enter.kinds);
  for (const Input& input : inputs) {
    if (input.arg >= kMaxArgs || !wrapper.add(input)) return std::nullopt;
  }
  return wrapper.finish(enter);
}

}  // namespace tandem::broker
