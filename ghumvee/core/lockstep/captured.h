#pragma once

#include <memory>
#include <vector>

#include "broker/capture.h"
#include "broker/codec.h"
#include "ghumvee/core/space/crew.h"
#include "ghumvee/platform/base/mapping.h"

namespace tandem::lockstep {

// The structure that an argument points to, with portable addresses. A short one is padded.
template <typename T>
std::optional<T> input_of(const broker::Capture& call, size_t position) {
  const broker::Input* bytes = call.input_of(position);
  if (bytes == nullptr || bytes->faulted) return std::nullopt;
  return broker::read_as<T>({reinterpret_cast<const char*>(bytes->data), bytes->size});
}

// As an Enter record would hold it.
std::vector<uint8_t> payload_of(const broker::Capture& call);

// ghumvee's own copy of a twin's call, read from the twin itself.
class Captured {
 public:
  Captured(const space::Twin& twin, uint64_t number, const broker::Arguments& arguments);
  Captured(broker::ProgramMemory& memory, broker::Window window, uint64_t number,
           const broker::Arguments& arguments) {
    fill(memory, window, number, arguments);
  }
  ~Captured();

  broker::Capture& operator*() const { return room_->capture; }
  broker::Capture* operator->() const { return &room_->capture; }

  [[nodiscard]] bool operator==(const Captured& other) const;
  [[nodiscard]] std::vector<uint8_t> payload() const { return payload_of(room_->capture); }
  // The signal mask that ppoll and its kin put in force while they wait.
  [[nodiscard]] std::optional<tracee::SignalSet> wait_mask() const;

 private:
  struct Room {
    broker::Capture capture;
    Mapping scratch;
  };
  static std::vector<std::unique_ptr<Room>>& spare_rooms();
  void fill(broker::ProgramMemory& memory, broker::Window window, uint64_t number,
            const broker::Arguments& arguments);

  std::unique_ptr<Room> room_;
};

}  // namespace tandem::lockstep
