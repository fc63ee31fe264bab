#pragma once

#include <memory>
#include <vector>

#include "broker/capture.h"
#include "ghumvee/core/space/crew.h"
#include "ghumvee/platform/base/mapping.h"

namespace tandem::lockstep {

// ghumvee's own copy of a twin's call, read from the twin itself.
class Captured {
 public:
  Captured(const space::Twin& twin, uint64_t number, const broker::Arguments& arguments);
  Captured(broker::ProgramMemory& memory, broker::Window window, uint64_t number,
           const broker::Arguments& arguments) {
    fill(memory, window, number, arguments);
  }
  ~Captured();
  Captured(const Captured&) = delete;
  Captured& operator=(const Captured&) = delete;

  broker::Capture& operator*() const { return room_->capture; }
  broker::Capture* operator->() const { return &room_->capture; }

  [[nodiscard]] bool operator==(const Captured& other) const;
  // As an Enter record would hold it.
  [[nodiscard]] std::vector<uint8_t> payload() const;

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
